"""The step that fits the learner's two large memories to the iCE40UP5K's single-port RAMs."""

import re

NAME = "unset_words"
USE_LARGE_RAMS = f'setattr -set ram_style "huge" m:{NAME}'


def without_ram_contents(rtlil: str) -> str:
    """Amaranth gives every memory first contents, which would keep these out of the UP5K's large RAMs."""
    return re.sub(
        rf'  cell \$meminit_v2 .*\n +parameter \\MEMID "\\\\{NAME}"\n(?:    .*\n)+  end\n', "", rtlil
    )
