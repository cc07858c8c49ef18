"""Where things are in a code.

A code is a row of 64-bit words: the weighted bits, padding, three words of trailer that end a cache line,
and then a 32-bit key per substring. The index stores the part up to the trailer's end.
"""

# The trailer, counted back from its end.
PRESENT = -3  # a bit per word whose view has a value; 0 for a record with too little evidence
GROUP = -2  # hash of the scope and the exact fields, which a pair must share
SOURCE = -1  # lower half: hash of the source; the index uses the upper half
TRAILER = 3

LOWER = 0xFFFFFFFF
ALIVE = 0x7FFFFFFF  # that upper half; else the batch row that replaced the slot, or 0 once it is dead


def stored_width(words: int) -> int:
    return -(-(words + TRAILER) // 8) * 8
