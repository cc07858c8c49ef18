from blockboost_worker.demo import contacts


def test_a_seed_gives_the_same_contacts_and_a_fifth_are_repeats():
    table, matches = contacts.generate(3000, seed=5)
    assert (table, matches) == contacts.generate(3000, seed=5)
    assert table != contacts.generate(3000, seed=6)[0]
    assert 0.17 < len({right for _, right in matches}) / len(table) < 0.23
    assert all(int(left) < int(right) for left, right in matches)
