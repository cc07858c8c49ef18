import random
import uuid

import numpy as np
import pytest

from blockboost import BlockBoostError, Deduplicator, Records, train
from blockboost.evaluation import evaluate
from blockboost.training import trainer
from blockboost.training.examples import sampling
from blockboost.training.fields.kinds import infer_kind
from blockboost_worker.demo import contacts as generator


@pytest.fixture(scope="module")
def few():
    return generator.generate(700, seed=5)


def test_default_training_finds_duplicates_that_it_has_not_seen(model):
    evaluation = evaluate(model, *generator.generate(8000, seed=4))
    assert evaluation.scores().recall > 0.96
    assert evaluation.scores().pairs_per_record < 2
    assert evaluation.scores(min_probability=0.5).f1 > 0.9  # households would bring it to 0.6


def test_the_same_seed_gives_the_same_model_however_the_records_arrive(few):
    records = Records.from_table(few[0])
    model = train(records, seed=1)
    assert (
        train(lambda: (records.slice(start, start + 99) for start in range(0, 700, 99)), seed=1).id
        == model.id
    )
    assert train(records, seed=2).id != model.id


def test_a_sample_of_a_large_input_keeps_duplicates_together(contacts, monkeypatch):
    monkeypatch.setattr(trainer, "_SAMPLE_SIZE", 300)
    monkeypatch.setattr(sampling, "_ROWS_AT_ONCE", 500)
    model = train(contacts[0], expect=3000)
    assert not model.summary.notes
    assert evaluate(model, *contacts).scores(min_probability=0.5).f1 > 0.88


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("email", ["ann@mail.example", "b.o@post.example", "n/a"]),
        ("phone", ["415-555-0142", "+44 20 7946 0958", "(212) 555 0100"]),
        ("phone", ["4155550142", "2125550100"]),
        ("date", ["1980-03-24", "3/4/1981", "5 May 1990", "19830606", "2024-01-01T10:00:00Z"]),
        ("number", ["12.5", "1,299.00", "7", "$3.20"]),
        ("code", ["02134", "90210", "10001"]),
        ("code", ["SW1A 2JH", "ORD-1001", "hl4150cdn"]),
        ("text", ["12 Harbour Lane", "Ann Lee", "王小明"]),
        ("text", ["北京市朝阳区建国路88号", "上海市南京西路1266号"]),
        ("vector", ["[0.1, -0.2, 3e-05, 0.4, 0.5, 0.6, 0.7, 0.8]"]),
    ],
)
def test_kinds_come_from_values(kind, values):
    assert infer_kind(values) == kind


def test_column_names_do_not_matter_and_kinds_can_be_overridden(few):
    renamed = few[0].rename_columns(["id", *(f"c{number}" for number in range(few[0].num_columns - 1))])
    assert train(renamed).parts.words == train(few[0]).parts.words
    assert {field.name: field.kind for field in train(few[0], kinds={"Phone": "code"}).fields}[
        "phone"
    ] == "code"


def test_over_common_values_are_no_evidence(contacts):
    rows = contacts[0].to_pylist()
    for row in rows[::10]:
        row |= {
            "email": "keine@angabe.example",
            "phone": "555-010-4242",
            "street": "see notes",
            "city": "Zzz",
        }
    model = train(rows, expect=len(rows))
    codes = model.encode(Records.from_table([rows[0], rows[10]]))
    evidence = dict(zip(model.field_names, model.compare(codes[:1], codes[1:]).evidence[0], strict=True))
    assert [evidence[name] for name in ("email", "phone", "street", "city")] == [0, 0, 0, 0]


def test_a_flood_in_the_training_data_does_not_become_a_placeholder(few):
    rows = few[0].drop_columns("id").to_pylist()
    flood = [rows[3]] * 3000
    pairs = Deduplicator(train(rows + flood)).add(rows + flood).to_arrow()
    assert {str(row) for row in range(700, 3700)} <= set(pairs["right"].to_pylist())


def test_among_things_event_ids_get_no_weight_and_order_numbers_decide(contacts):
    rng, customers, orders, retries = random.Random(0), contacts[0].to_pylist()[:900], [], set()
    for row in range(3000):
        if row > 20 and rng.random() < 0.05:
            order = rng.choice(orders[-20:])
            retries.add(str(row))
        else:
            customer = rng.choice(customers)
            order = {name: customer[name] for name in ("last_name", "street", "email")}
            order |= {
                "order": f"A-{50_000 + row}",
                "item": f"widget {len(customer['street']) + rng.randrange(2)}",
            }
        orders.append(
            order
            | {
                "event": str(uuid.UUID(int=rng.getrandbits(128))),
                "sent": f"2026-01-01 {row // 600}:{row // 10 % 60:02}:{row % 10:02}",
            }
        )
    model = train(orders, expect=3000, treat_as="things")
    assert set(model.summary.ignored) == {"event", "sent"}
    assert {pair.right for pair in Deduplicator(model).add(orders) if pair.probability > 0.9} == retries


def test_namesakes_do_not_make_a_personal_number_look_new_in_every_message():
    rng = random.Random(0)
    rows = [
        {
            "first": f"{'aeiou'[rng.randrange(5)]}nna" * rng.randint(1, 6),
            "last": f"smit{'h' * rng.randrange(40)}",
            "number": f"N{rng.randrange(10**8)}",
        }
        for _ in range(600)
    ]
    assert not train(rows).summary.ignored


def test_exact_fields_must_agree(few):
    postcodes = dict(zip(few[0]["id"].to_pylist(), few[0]["postcode"].to_pylist(), strict=True))
    pairs = Deduplicator(train(few[0], exact=["postcode"])).add(few[0])
    assert len(pairs) > 100
    assert all(postcodes[pair.left] == postcodes[pair.right] for pair in pairs)


def test_linking_pairs_only_across_sources(few):
    rows = [row | {"system": number % 3} for number, row in enumerate(few[0].to_pylist())]
    pairs = list(Deduplicator(train(rows, link="system", expect=700), link="system").add(rows))
    assert all(pair.left_source != pair.right_source for pair in pairs)
    across = {pair for pair in few[1] if int(pair[0]) % 3 != int(pair[1]) % 3}
    assert len(across & {(pair.left, pair.right) for pair in pairs}) > 0.9 * len(across)


def test_labels_decide_what_a_match_is(contacts):
    """A user who deduplicates households, not people, says so with labels."""
    rows, homes = contacts[0].to_pylist(), {}
    for row in rows:
        homes.setdefault((row["last_name"], row["street"], row["city"]), []).append(row)
    housemates = [
        (home[0]["id"], home[1]["id"]) for home in homes.values() if len(home) > 1 and home[0]["street"]
    ]
    housemates = [pair for pair in housemates if pair not in set(contacts[1])]

    def found(**labels):
        model = train(rows, expect=3000, **labels)
        return evaluate(model, rows, housemates[1::2]).scores(min_probability=0.5).recall

    assert found() < 0.2
    assert found(matches=housemates[::2] + contacts[1][:100]) > 0.8


def test_delta_follows_a_budget_or_a_recall(contacts):
    scores = evaluate(train(contacts[0], expect=3000, budget=4), *contacts).scores()
    assert scores.pairs_per_record == pytest.approx(4, rel=0.2)
    assert evaluate(train(contacts[0], expect=3000, recall=0.8), *contacts).scores().recall == pytest.approx(
        0.8, abs=0.07
    )


@pytest.mark.parametrize(
    "options",
    [
        {"method": "stumps", "bits": 300},
        {"method": "stumps", "features": "minhash", "bits": 300},
        {"planner": "sampled", "lsh_k": 10, "lsh_l": 150},
    ],
)
def test_the_papers_settings_find_duplicates(few, options):
    assert evaluate(train(few[0], expect=700, **options), *few).scores().recall > 0.85


def test_sampled_substrings_collide_as_lemma_f1_says(few):
    model = train(few[0], method="stumps", bits=100, planner="sampled", lsh_k=1, lsh_l=256)
    codes = model.encode(Records.from_table(few[0]))
    compared = model.compare(*(codes[[int(pair[side]) for pair in few[1]]] for side in (0, 1)))
    assert compared.shared_substrings / 256 == pytest.approx(1 - compared.distance / 2, abs=0.1)


def test_an_embedding_column_alone_is_enough():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(400, 48))
    rows = [
        {"embedding": vector.round(4).tolist()}
        for vector in [*vectors, *(vectors[:100] + rng.normal(size=(100, 48)) / 3)]
    ]
    assert (
        evaluate(train(rows, expect=500), rows, [(row, 400 + row) for row in range(100)]).scores().recall == 1
    )


def test_word_vectors_match_synonyms(tmp_path):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 7)) for _ in range(400)]
    meanings = np.repeat(rng.normal(size=(200, 32)), 2, axis=0)  # words 2i and 2i + 1 mean the same
    lines = [" ".join([word, *map(str, vector)]) for word, vector in zip(words, meanings, strict=True)]
    (tmp_path / "vectors.txt").write_text("\n".join(["400 32", *lines]))
    texts = 2 * rng.integers(0, 200, (300, 6))
    rows = [{"text": " ".join(words[word] for word in text)} for text in [*texts, *(texts[:80] + 1)]]
    model = train(
        rows, method="stumps", features="sif", vectors=str(tmp_path / "vectors.txt"), expect=400, bits=128
    )
    assert evaluate(model, rows, [(row, 300 + row) for row in range(80)]).scores().recall > 0.95


@pytest.mark.parametrize("count", [2, 3, 12, 60])
def test_a_tiny_table_pairs_its_copy_and_little_else(few, count):
    duplicates = {right for _, right in few[1]}
    rows = [row for row in few[0].to_pylist() if row["id"] not in duplicates][: count - 1]
    rows.append(rows[0] | {"id": "copy", "city": rows[0]["city"] + "x"})
    pairs = Deduplicator(train(rows, expect=count)).add(rows)
    likely = [(pair.left, pair.right) for pair in pairs if pair.probability > 0.8]
    assert (rows[0]["id"], "copy") in likely
    assert len(likely) <= 1 + count // 20  # so few records cannot show what a household is


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (0, {}, "at least 2 records"),
        (50, {"fields": ["nmae"]}, "no field 'nmae'"),
        (50, {"delta": 3}, "delta"),
        (50, {"link": True}, "two or more sources"),
        (50, {"matches": [("x", "y")]}, "no labelled pair"),
    ],
)
def test_mistakes_are_named(few, rows, options, message):
    with pytest.raises(BlockBoostError, match=message):
        train(few[0].slice(0, rows), **options)
