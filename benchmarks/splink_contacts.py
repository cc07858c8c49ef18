"""Splink on the contacts, set up by hand as its documentation advises, and trained without labels.

It gets help that BlockBoost does not: cleaning written for these columns, which knows the generator's
formats and placeholders, comparisons chosen per column, and twelve blocking rules.
"""

import logging

import duckdb
import numpy as np
import splink.comparison_level_library as level
import splink.comparison_library as compare
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

_CLEANED = """
create table contacts as select
    id::bigint as unique_id,
    lower(first_name) as first_name,
    lower(last_name) as last_name,
    case when email like '%@%' and lower(email) not like 'noreply@%' then lower(email) end as email,
    nullif(nullif(nullif(right(regexp_replace(phone, '\\D', '', 'g'), 10), ''), '0000000000'), '1234567890')
        as phone,
    regexp_replace(lower(street), ' (street|st|avenue|ave|road|rd|drive|dr|lane|ln|court|ct)$', '') as street,
    lower(city) as city,
    postcode,
    case when birth_date not in ('1900-01-01', '1970-01-01')
        then regexp_replace(birth_date, '^(\\d+)/(\\d+)/(\\d+)$', '\\3-\\1-\\2') end as birth_date,
    case when lower(company) not in ('unknown', '-', 'none') then lower(company) end as company
from read_csv(?, all_varchar = true)
"""
_BLOCKS = [
    ("email", "first_name"),
    ("email", "last_name"),
    ("phone",),
    ("first_name", "last_name", "city"),
    ("first_name", "last_name", "company"),
    ("last_name", "birth_date"),
    ("first_name", "birth_date"),
    ("last_name", "street"),
    ("first_name", "street"),
    ("street", "postcode"),
    ("postcode", "birth_date"),
    ("first_name", "last_name", "postcode"),
]
# Blocks that households share, such as the phone, would teach it that a household is a person.
_TRAINING_BLOCKS = [("first_name", "birth_date", "last_name"), ("email", "company")]
_MIN_PROBABILITY = 0.01


def _spelling(column):
    return compare.LevenshteinAtThresholds(column, [1, 2]).configure(term_frequency_adjustments=True)


def _address():
    """Its three columns go together, so as comparisons of their own they would count a household thrice."""
    street, postcode, city = (level.LevenshteinLevel(column, 1) for column in ("street", "postcode", "city"))
    return compare.CustomComparison(
        output_column_name="address",
        comparison_levels=[
            level.And(street, level.Or(postcode, city)),
            level.ExactMatchLevel("postcode", term_frequency_adjustments=True),
            city,
            level.ElseLevel(),
        ],
    )


def predict(records):
    """int[pairs, 2] of the earlier and the later row, and each pair's probability."""
    logging.getLogger("splink").setLevel(logging.ERROR)
    connection = duckdb.connect()
    connection.execute(_CLEANED, [str(records)])
    comparisons = [
        compare.NameComparison("first_name"),
        compare.NameComparison("last_name"),
        _address(),
        *map(_spelling, ("email", "phone", "birth_date", "company")),
    ]
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=comparisons,
        blocking_rules_to_generate_predictions=[block_on(*columns) for columns in _BLOCKS],
        retain_matching_columns=False,
    )
    linker = Linker(DuckDBAPI(connection).register("contacts"), settings, log_level=logging.ERROR)
    sure = [block_on("first_name", "last_name", column) for column in ("phone", "birth_date", "street")]
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.6)
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=0)
    for columns in _TRAINING_BLOCKS:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(*columns))
    predicted = linker.inference.predict(threshold_match_probability=_MIN_PROBABILITY)
    found = predicted.as_duckdbpyrelation().select("unique_id_l, unique_id_r, match_probability").fetchnumpy()
    left, right, probability = found.values()
    return np.sort(np.column_stack([left, right]), axis=1), probability
