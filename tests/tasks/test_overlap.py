import pytest

from octframe.tasks.overlap import Identity, shared_subjects


@pytest.mark.parametrize(
    ("learned", "tested", "shared"),
    [
        ("", "", True),
        ("", "b", True),
        ("a", "", True),
        ("a", "A", True),
        ("a", "b", False),
        ("nr206", "", False),
    ],
)
def test_a_name_counts_unless_the_data_sets_are_known_to_differ(learned, tested, shared):
    found = shared_subjects(
        [Identity("normal1", learned)], [Identity("Normal1", tested), Identity("x", tested)]
    )
    assert found == ["Normal1"] * shared
