"""The documented rule of `unique`, over plain dicts. It shares no code with the product."""


def plain(value):
    """A form in which key order, nulls for missing keys and 7 against 7.0 do not show."""
    if isinstance(value, dict):
        members = {name: plain(member) for name, member in value.items()}
        return frozenset((name, member) for name, member in members.items() if member) or None
    if isinstance(value, list):
        return tuple(map(plain, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value in (None, "") else str(value)


class Oracle:
    def __init__(self, by=(), ignore=(), window=0):
        self._by, self._ignore, self._window, self._times = by, ignore, window, {}
        self.kept, self._holders, self._doubted = {}, {}, {}

    def judge(self, id, record, sure_of=(), time=0):
        """The rule that drops it and the ids that it may be said to duplicate, or None."""
        has_by = self._by and all(plain(record.get(name)) for name in self._by)
        names = self._by if has_by else record.keys() - {"id", *self._ignore}
        key = plain({name: record[name] for name in names}) or ("blank", id)
        rule = "unique-by" if has_by else "unique-ignore" if self._ignore else None if self._by else "copy"
        earlier = self._doubted.pop(id, (None, None))
        holders, old_holders = (self._near(self._holders.get(each, ()), time) for each in (key, earlier[1]))
        self._times[id] = time
        if id in self.kept:
            if rule and id in holders:
                return rule, {id}
        elif rule and holders:
            return rule, holders
        else:
            originals = old_holders if earlier[0] == key else None
            originals = originals or [other for other in sure_of if other in self.kept][:1]
            if originals:
                self._doubted[id] = key, self.kept[next(iter(originals))]
                return "unique-probability", set(originals)
        self.forget(id)
        self.kept[id] = key
        self._holders.setdefault(key, set()).add(id)
        return None

    def _near(self, ids, time):
        return {id for id in ids if not self._window or abs(self._times[id] - time) <= self._window}

    def forget(self, id):
        self._doubted.pop(id, None)
        if id in self.kept:
            self._holders[self.kept.pop(id)].remove(id)
