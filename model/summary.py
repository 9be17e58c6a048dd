"""A network in a few words and counts, for the data sheet, the report and the commands' results."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..support.wording import counted
from .dense import aligned_terms
from .features import Threshold
from .network import Network, Term

_NOUNS = {"scaled": "scaled input"}
_MOST_FORMS, _MOST_LISTED_TERMS = 3, 12


def feature_counts(network: Network) -> dict[str, int]:
    """How many features the scores need, by their kind in the model file. The constant one is left out."""
    needed = (network.features[number] for number in network.needed_features if number)
    return dict(Counter(str(feature.__struct_config__.tag) for feature in needed))


def network_counts(network: Network) -> dict[str, Any]:
    """The keys that the JSON of `train`, `run` and `inspect` share."""
    weights, bits = network.nonzero_weights, network.arithmetic.weight_bits
    return {
        "features": feature_counts(network),
        "links": sum(isinstance(feature, Threshold) for feature in network.features),
        "orders": [order for order, _ in aligned_terms(network)[0]],
        "weights": weights,
        "nonzero_weights": weights,
        "weight_bits": bits,
        "weight_bytes": -(-weights * bits // 8),
    }


def weights_text(network: Network) -> str:
    return f"{network.nonzero_weights:,} not zero, of {network.arithmetic.weight_bits} bits"


def features_text(network: Network) -> str:
    counts = feature_counts(network)
    return ", ".join(counted(count, _NOUNS.get(kind, kind)) for kind, count in counts.items()) or "none"


def orders_of(terms: Sequence[Term]) -> str:
    """Such as `1 + 2/8`: a term of order 1, and one of order 2 that is divided by 8."""
    return " + ".join(f"{len(term.units)}{divisor_of(term)}" for term in terms)


def divisor_of(term: Term) -> str:
    return f"/{1 << term.shift}" if term.shift else ""


def terms_text(network: Network) -> str:
    """The orders of the outputs' terms. Outputs that are alike are named together."""
    forms, outputs = Counter(map(orders_of, network.outputs)), len(network.outputs)
    terms = [term for own in network.outputs for term in own]
    if len(forms) > _MOST_FORMS or max(map(len, network.outputs)) > _MOST_LISTED_TERMS:
        highest = max(len(term.units) for term in terms)
        return f"{len(terms):,} of order up to {highest}, over {counted(outputs, 'score')}"
    text = "; ".join(f"order {form}, for {counted(count, 'score')}" for form, count in forms.items())
    return text + " (/n: the term is divided by n)" * any(term.shift for term in terms)
