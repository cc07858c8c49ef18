"""What does and does not change a code."""

import json
import os
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from blockboost import Records
from blockboost.hashing.features import FeatureHasher
from blockboost.hashing.normalising import KINDS
from blockboost.hashing.tokens import TOKENISERS
from blockboost.model_file.parts import Block, Field, View, Vocabulary


def hashed(kind, values, tokeniser="bigrams", words=4, **options):
    blocks = [Block(view=View(tokeniser=tokeniser, first=0, last=0), seed=seed) for seed in range(words)]
    hasher = FeatureHasher(Vocabulary(fields=[Field(name="x", kind=kind)], rare_weight=9), blocks)
    return hasher.run(Records.from_table([{"x": value} for value in values]), **options)


def distances_from_first(words):
    return 2 * np.bitwise_count((words[1:] ^ words[0]).view(np.uint64)).mean(axis=1) / 64


@pytest.mark.parametrize(
    ("kind", "spellings", "different"),
    [
        (
            "text",
            ["José O'Neil", "JOSE ONEIL", unicodedata.normalize("NFD", "josé o’neil"), " Ｊｏｓé  O'Neil."],
            "Josh O'Neil",
        ),
        ("text", ["Straße Łódź", "STRASSE LODZ"], "Strase Lodz"),
        ("text", ["Ἀθῆναι", "ΑΘΗΝΑΙ"], "Σπάρτη"),
        ("text", ["Пётр Иванов", "ПЕТР ИВАНОВ"], "Павел Иванов"),
        ("text", ["مُحَمَّد أحمد", "محمد احمد", "محـــمد أحمد"], "محمود احمد"),
        ("text", ["王小明", "王 小明"], "王小红"),
        ("text", ["タナカ", "ﾀﾅｶ", "たなか"], "ナカタ"),
        ("text", ["राम"], "रमा"),
        ("email", ["Ann.Lee@Mail.example", "ann.lee+shop@mail.example"], "ann.lea@mail.example"),
        ("phone", ["415-555-0142", "(415) 555 0142", "+1 415.555.0142 ext. 9", "٤١٥٥٥٥٠١٤٢"], "415-555-0143"),
        ("phone", ["+33 1 23 45 67 89", "01.23.45.67.89", "0033123456789"], "02 23 45 67 89"),
        (
            "date",
            [
                "1980-03-24",
                "3/24/1980",
                "24.03.80",
                "19800324",
                "24031980",
                "March 24th, 1980",
                "24-Mar-80",
                "1980-03-24T00:00:00Z",
                "1980年3月24日",
            ],
            "1980-03-25",
        ),
        (
            "date",
            ["2024-03-04 15:30:00", "3/4/2024 3:30 PM", "04/03/2024 15:30", "2024-03-04T15:30:00.000+01:00"],
            "2024-03-04 03:30",
        ),
        ("number", ["1299.5", "1,299.50", "1.299,50", "$ 1299.500", "01299,5"], "12995"),
        ("number", ["1000", "1,000", "1000.0"], "100"),
        ("number", ["0", "0.00"], "-1"),
        ("code", ["SW1A 2JH", "sw1a2jh"], "SW1A 2JB"),
        ("code", ["007"], "7"),
    ],
)
def test_spellings_of_one_value_share_a_code(kind, spellings, different):
    result = hashed(kind, [*spellings, different])
    assert result.present.all()
    assert (result.values[:-1] == result.values[0]).all()
    assert (result.words[:-1] == result.words[0]).all()
    assert (result.words[-1] != result.words[0]).any()


@pytest.mark.parametrize(
    ("kind", "value"),
    [("text", " -- "), ("text", None), ("phone", "000-000-0000"), ("date", "0000-00-00"), ("number", "?")],
)
def test_a_value_that_says_nothing_is_missing(kind, value):
    assert not hashed(kind, [value]).present.any()


def test_the_share_of_differing_bits_is_the_angle_between_token_sets():
    def text(first):
        return " ".join(f"w{number}" for number in range(first, first + 40))

    words = hashed("text", [text(0), text(4), text(20), text(40)], "words", words=200).words
    assert distances_from_first(words) == pytest.approx(2 * np.arccos([0.9, 0.5, 0]) / np.pi, abs=0.03)


def test_symbols_agree_as_often_as_token_sets_overlap():
    blocks = [
        Block(view=View(tokeniser="words", first=0, last=0), seed=seed, features="minhash")
        for seed in range(200)
    ]
    rows = [{"x": " ".join(f"w{number}" for number in range(first, first + 30))} for first in (0, 10, 30)]
    symbols = (
        FeatureHasher(Vocabulary(fields=[Field(name="x", kind="text")]), blocks)
        .run(Records.from_table(rows))
        .symbols
    )
    assert (symbols[1:] == symbols[0]).mean(axis=1) == pytest.approx([0.5, 0], abs=0.03)


def test_numbers_are_nearer_the_closer_they_are():
    near, far, farthest = distances_from_first(
        hashed("number", [100, 102, 115, 9000], "magnitude", words=40).words
    )
    assert near < far < farthest


def test_embeddings_keep_their_angles():
    one, other = np.random.default_rng(0).normal(size=(2, 64)) / 8
    vectors = [
        one.tolist(),
        str([f"{3 * value:e}" for value in one]).replace("'", ""),
        (one + other).tolist(),
        (-one).tolist(),
    ]
    cosine = one @ (one + other) / np.linalg.norm(one) / np.linalg.norm(one + other)
    distances = distances_from_first(hashed("vector", vectors, "vector", words=100).words)
    assert distances == pytest.approx([0, 2 * np.arccos(cosine) / np.pi, 2], abs=0.04)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    kind=st.sampled_from(KINDS),
    values=st.lists(st.text() | st.text("0123456789-/:., eapmr+@ﷺ王½"), min_size=1, max_size=6),
)
def test_any_text_hashes_alike_alone_and_in_a_batch(kind, values):
    blocks = [Block(view=View(tokeniser=tokeniser, first=0, last=0), seed=0) for tokeniser in TOKENISERS]
    hasher = FeatureHasher(Vocabulary(fields=[Field(name="x", kind=kind)]), blocks)
    records = Records.from_table([{"x": value} for value in values])
    alone = [hasher.run(records.slice(row, row + 1)).words[0] for row in range(len(values))]
    assert np.array_equal(hasher.run(records).words, alone)


def test_a_cpu_without_wide_vectors_gives_the_same_codes(model, contacts, tmp_path):
    rows = contacts[0].slice(0, 300)
    model.save(tmp_path / "model")
    script = (
        "import sys, json, blockboost as b;"
        "sys.stdout.buffer.write(b.Model.load(sys.argv[1]).encode(b.Records.from_table(json.load(sys.stdin))))"
    )
    plain = os.environ | {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    given_rows = json.dumps(rows.to_pylist()).encode()
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "model"],
        input=given_rows,
        env=plain,
        capture_output=True,
        check=True,
    )
    assert done.stdout == model.encode(Records.from_table(rows)).tobytes()
