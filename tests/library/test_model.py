import hashlib
import pickle

import msgpack
import numpy as np
import pytest

from blockboost import BlockBoostError, Model, Records, train
from blockboost.evaluation import evaluate
from blockboost.hashing.features import FeatureHasher
from blockboost.model.bounds import bounds


def test_a_saved_model_keeps_its_id_and_codes(model, contacts, tmp_path):
    model.save(tmp_path / "model")
    records = Records.from_table(contacts[0])
    for copy in (Model.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.id == model.id
        assert np.array_equal(copy.encode(records), model.encode(records))
    assert model.replace(top=7).id != model.id


@pytest.mark.parametrize("holders", [1, 2, 400])
def test_a_model_can_confirm_a_guessed_value_only_if_many_records_have_it(contacts, holders):
    """A model holds hashes, so the attack is to hash a guess and look for that."""
    rows, secrets = contacts[0].to_pylist(), [f"qzx{number}vjk{number * 7919}" for number in range(4)]
    for number in range(4 * holders):
        rows[number] |= {"last_name": secrets[number % 4]}
    model = train(rows, expect=len(rows))
    vocabulary, place = model.parts.vocabulary, model.field_names.index("last_name")
    guesses = Records.from_table([{"last_name": secret} for secret in secrets])
    bare = [field.model_copy(update={"placeholders": ()}) for field in model.fields]
    hashed = FeatureHasher(vocabulary.model_copy(update={"fields": bare})).run(guesses)
    listed = np.isin(hashed.values[:, place], model.fields[place].placeholders)
    weighed = hashed.value_weight != vocabulary.rare_weight
    assert (listed | weighed).tolist() == [holders > 2] * 4
    assert not any(secret.encode() in model.to_bytes() for secret in secrets)


def edited(data, edit):
    magic, version, _, content = msgpack.unpackb(data)
    parts = msgpack.unpackb(content)
    edit(parts)
    content = msgpack.packb(parts)
    return msgpack.packb([magic, version, hashlib.sha256(content).hexdigest()[:16], content])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"id,name\n", "not a BlockBoost model"),
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], "does not match its id"),
        (lambda data: msgpack.packb(["blockboost model", 99, {}]), "format 99.*upgrade"),
        (
            lambda data: edited(data, lambda parts: parts["words"][0]["block"]["view"].update(last=99)),
            "damaged",
        ),
        (
            lambda data: edited(data, lambda parts: parts["options"].update(colour="red")),
            "newer.*colour.*upgrade",
        ),
        (
            lambda data: edited(data, lambda parts: parts["options"].update(planner="psychic")),
            "newer.*planner",
        ),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(model, damage, message):
    with pytest.raises(BlockBoostError, match=message):
        Model.from_bytes(damage(model.to_bytes()))


def test_trimming_keeps_the_heaviest_bits(model, contacts):
    weights, trimmed = model.metric.weights.ravel(), model.trim(700)
    assert (np.diff(weights) <= 0).all()
    assert trimmed.bits == 700
    assert np.array_equal(trimmed.metric.weights.ravel()[:701], np.append(weights[:700], 0))
    assert evaluate(trimmed, *contacts).scores().recall > 0.9


def test_importance_is_a_share_per_field(model):
    importance = model.importance()
    assert set(importance) == set(model.field_names)
    assert sum(importance.values()) == pytest.approx(1)


def test_bounds_say_when_they_are_vacuous(model):
    assert bounds(model).vacuous
    assert bounds(model).recall == 0
    ample = model.summary.model_copy(update={"training_pairs": 10**9, "margin_errors": ((0.4, 0.01),)})
    proven = bounds(model.with_parts(summary=ample, delta=0.7))
    assert not proven.vacuous
    assert 0.97 < proven.recall == proven.reduction_ratio < 0.99
