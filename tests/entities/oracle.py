"""The documented grouping as a plain batch computation over sets. It shares no code with the product."""

from itertools import product


def partition(entity_of):
    groups = {}
    for record, entity in entity_of.items():
        groups.setdefault(entity, set()).add(record)
    return set(map(frozenset, groups.values()))


def batch_groups(arrivals, pairs, verdicts=None, least=0.5, sure=0.9):
    """`arrivals` orders the live records; `pairs` and `verdicts` are keyed by frozensets of two records."""
    verdicts = verdicts or {}
    links = {pair: probability for pair, probability in pairs.items() if probability >= least}
    links |= {pair: 2 for pair, match in verdicts.items() if match}
    links = {pair: probability for pair, probability in links.items() if pair <= arrivals.keys()}
    vetoes = [tuple(pair) for pair, match in verdicts.items() if match is False]
    group_of = {record: {record} for record in arrivals}

    for pair in sorted(links, key=lambda pair: (-links[pair], *sorted(map(arrivals.get, pair))[::-1])):
        one, other = (group_of[record] for record in pair)
        if one is other or any((a in one and b in other) or (a in other and b in one) for a, b in vetoes):
            continue
        if links[pair] < sure:
            linked = sum(frozenset(across) in links for across in product(one, other))
            if 2 * linked <= len(one) * len(other):
                continue
        one, other = sorted([one, other], key=len, reverse=True)
        one |= other
        group_of.update(dict.fromkeys(other, one))
    return partition({record: id(group) for record, group in group_of.items()})
