import pytest

from blockboost.errors import BlockBoostError
from blockboost_worker.files.labels import LabelledPairs, read_labels


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Right;Left\n02;01\n", LabelledPairs([("01", "02")], [])),
        ("idA,idB\na,b\n", LabelledPairs([("a", "b")], [])),
        ("left,right,label\n1,2,0\n", LabelledPairs([], [("1", "2")])),
        ("1,2\n3,4\n", LabelledPairs([("1", "2"), ("3", "4")], [])),
        ("left,right,match\n1,2,TRUE\n1,3,no\n1,4,\n", LabelledPairs([("1", "2")], [("1", "3")])),
        ("left,right,left_source,right_source\n1,1,a,b\n", LabelledPairs([("\x1fa\x1f1", "\x1fb\x1f1")], [])),
    ],
)
def test_labels_are_read(tmp_path, text, expected):
    (tmp_path / "matches.csv").write_text(text)
    assert read_labels(tmp_path / "matches.csv") == expected


@pytest.mark.parametrize("text", ["a,b,c\nx,y,z\n", "left,right,match\n1,2,maybe\n"])
def test_unclear_labels_are_refused(tmp_path, text):
    (tmp_path / "matches.csv").write_text(text)
    with pytest.raises(BlockBoostError):
        read_labels(tmp_path / "matches.csv")
