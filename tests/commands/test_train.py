from blockboost import Model


def test_it_ends_by_showing_what_it_learnt_and_labels_change_the_model(blockboost, crm, tmp_path):
    out = tmp_path / "labelled.model"
    shown = blockboost("train", crm.records, "--out", out, "--matches", crm.matches, "--expect", 2000).out
    for words in ("birth_date", "To expect at 2,000 records", "index memory", "Borderline pairs"):
        assert words in shown
    assert Model.load(out).id != Model.load(crm.model).id


def test_it_trains_from_a_topic_that_feed_filled(blockboost, crm, kafka, unique, tmp_path):
    topic = ["--bootstrap", kafka.bootstrap, "--input", unique("contacts")]
    blockboost("feed", crm.records, *topic, "--partitions", 3)
    assert len(kafka.end_offsets(unique("contacts"))) == 3
    assert sorted(kafka.read_json(unique("contacts")), key=lambda row: int(row["id"])) == crm.rows

    blockboost("train", *topic, "--out", tmp_path / "topic.model", "--expect", 2000)
    assert set(Model.load(tmp_path / "topic.model").field_names) == set(Model.load(crm.model).field_names)


def test_it_needs_a_file_or_a_topic(blockboost, tmp_path):
    assert "name a file of RECORDS" in blockboost("train", "--out", tmp_path / "m", status=1).err
