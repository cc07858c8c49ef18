def test_rows_without_ids_are_numbered_and_keyed(blockboost, kafka, unique, tmp_path):
    (tmp_path / "r.csv").write_text("name,zip\nAnn,01234\nBob,\n")
    topic = unique("people")
    blockboost("feed", tmp_path / "r.csv", "--bootstrap", kafka.bootstrap, "--input", topic, "--rate", 100)
    assert {message.key(): message.value() for message in kafka.read(topic)} == {
        b"0": b'{"name":"Ann","zip":"01234","id":"0"}',
        b"1": b'{"name":"Bob","zip":"","id":"1"}',
    }


def test_a_broken_file_sends_nothing(blockboost, kafka, unique, tmp_path):
    (tmp_path / "r.jsonl").write_text('{"id": 1}\n' * 300_000 + "{\n")
    topic = unique("people")
    printed = blockboost(
        "feed", tmp_path / "r.jsonl", "--bootstrap", kafka.bootstrap, "--input", topic, status=1
    )
    assert "line 300001" in printed.err
    assert topic not in kafka.topics()
