"""Made-up tables that ordinary defaults can get wrong. Each gives training rows and fresh ones."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def written(table, folder):
    """The paths of the training rows and of the fresh rows, as CSV files."""
    frame, rows = table(np.random.default_rng(0))
    paths = folder / f"{table.__name__}.csv", folder / f"{table.__name__}-test.csv"
    frame[:rows].to_csv(paths[0], index=False)
    frame[rows:].to_csv(paths[1], index=False)
    return paths


def codes(rng):
    """30 fault codes decide an action, with 3% of the labels drawn at random."""
    code, actions = rng.integers(30, size=4000), rng.integers(3, size=30)
    label = np.where(rng.random(4000) < 0.03, rng.integers(3, size=4000), actions[code])
    names = np.array(["ignore", "retry", "stop"])
    return pd.DataFrame({"code": [f"E{each:02}" for each in code], "action": names[label]}), 2000


def protocol(rng):
    """40 combinations of three categories, some far commoner than others."""
    chances = 1 / np.arange(1, 41)
    kind = rng.choice(40, 6000, p=chances / chances.sum())
    service, proto, flag = rng.integers(25, size=40), rng.integers(3, size=40), rng.integers(5, size=40)
    columns = {
        "service": [f"svc{chr(97 + each)}" for each in service[kind]],
        "proto": np.array(["tcp", "udp", "icmp"])[proto[kind]],
        "flag": np.array(["SF", "S0", "REJ", "RSTO", "SH"])[flag[kind]],
        "verdict": np.where((rng.random(40) < 0.4)[kind], "drop", "pass"),
    }
    return pd.DataFrame(columns), 3000


def sevenseg(rng):
    """The 16 patterns of a seven-segment display."""
    lit = np.array([0x3F, 6, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 7, 0x7F, 0x6F, 0x77, 0x7C, 0x39, 0x5E, 0x79, 0x71])
    digit = rng.integers(16, size=2000)
    frame = pd.DataFrame(lit[digit, None] >> np.arange(7) & 1, columns=list("abcdefg"))
    return frame.assign(prime=np.where(np.isin(digit, [2, 3, 5, 7, 11, 13]), "yes", "no")), 1000


def set_points(rng):
    """A rig that visits twelve settings of four measured columns."""
    kind, settings = rng.integers(12, size=1200), rng.normal(size=(12, 4)).round(3)
    return pd.DataFrame(settings[kind]).add_prefix("s").assign(trips=np.array(list("abc"))[kind % 3]), 600


def sorted_opcodes(rng):
    """A regression on 20 names, with the training rows sorted by name."""
    kind = np.append(np.sort(rng.integers(20, size=600)), rng.integers(20, size=600))
    names = np.array([f"op_{chr(97 + each)}" for each in range(20)])
    cost = rng.uniform(1, 9, 20)[kind] + rng.normal(0, 0.05, 1200)
    return pd.DataFrame({"opcode": names[kind], "energy": cost.round(3)}), 600


def _drifting(rng, rows, columns):
    walks = lfilter([1], [1, -0.999], rng.normal(size=(rows, columns)), axis=0)
    return pd.DataFrame(walks.round(2)).add_prefix("s")


def log(rng):
    """Slowly drifting sensors, and a label in stretches that has nothing to do with them."""
    frame = _drifting(rng, 4000, 8)
    frame.insert(0, "timestamp", pd.date_range("2026-01-01", periods=4000, freq="s"))
    return frame.assign(state=np.repeat(rng.permutation(["ok", "fault"] * 20), 100)), 2000


def shifts(rng):
    """The same with no clock, three classes and stretches of uneven length."""
    frame = _drifting(rng, 3000, 6)
    return frame.assign(crew=rng.choice(list("abc"), 200)[np.cumsum(rng.random(3000) < 0.03)]), 2000


def wandering_label(rng):
    """A regression whose label drifts too, on its own."""
    return _drifting(rng, 3000, 7), 1500


def rare(rng):
    """1.5% of the rows are faults, which overlap the rest."""
    fault, values = rng.random(24000) < 0.015, rng.normal(size=(24000, 10))
    values[fault, :3] += 0.9
    return pd.DataFrame(values.round(3)).add_prefix("s").assign(state=np.where(fault, "fault", "ok")), 4000


def rare_peaks(rng):
    """A valve is open in 1.5% of the rows, and adds 400 to the flow."""
    is_open, pump = rng.random(3000) < 0.015, rng.uniform(0, 10, 3000).round(2)
    flow = (pump + 400 * is_open + rng.normal(0, 0.1, 3000)).round(2)
    return pd.DataFrame({"pump": pump, "valve": np.where(is_open, "open", "shut"), "flow": flow}), 1000


def rare_dips(rng):
    """Two numeric flags together pull a voltage down."""
    a, b, load = rng.random(3000) < 0.1, rng.random(3000) < 0.12, rng.uniform(0, 1, 3000).round(3)
    return pd.DataFrame({"a": a * 1, "b": b * 1, "load": load, "volts": 230 - load - 200 * a * b}), 1000


def two_peaks(rng):
    """Only two training rows have the burst that makes a peak."""
    burst, level = np.arange(1200) % 300 == 7, rng.uniform(0, 5, 1200).round(2)
    return pd.DataFrame({"level": level, "burst": burst * 1, "power": level + 900 * burst}), 600
