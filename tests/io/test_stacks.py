import random
from pathlib import Path

import pytest
from PIL import Image

from octframe import InputError, check_stack, find_scans


@pytest.mark.parametrize(
    "stems",
    [
        ["b8", "B9", "b10"],
        ["p7_000", "p7_010", "p7_020"],
        ["b1_t930", "b2_t1007", "b3_t1100"],
        ["scan_09", "scan_0A", "scan_0B"],
        ["slice_f", "slice_g", "slice_h"],
    ],
)
def test_names_that_count_give_the_order(stems):
    files = [Path(f"{stem}.png") for stem in stems]
    assert check_stack(random.Random(0).sample(files, len(files))) == files


@pytest.mark.parametrize(
    ("stems", "message"),
    [
        (["b1", "b2", "b10", "b11"], "missing between b2.png and b10.png"),
        (["b1", "b2", "b4", "b5"], "missing between b2.png and b4.png"),
        (["8A3F2C10", "8A3F7B20", "8A40C5D0"], "Heidelberg's XML export"),
        (["12345670", "12349870", "1235A4D0"], "Heidelberg's XML export|not named as"),
        (["p1_0", "p1_1", "p2_0", "p2_1"], "several volumes"),
        (["b1", "b2", "fundus"], "fundus.png and b1.png are not named as"),
        (["before_1", "before_2", "after_1", "after_2"], "not named as"),
        (["b1", "b2", "b2 - Copy"], "have one number"),
    ],
)
def test_other_names_are_refused(stems, message):
    with pytest.raises(InputError, match=message):
        check_stack([Path(f"{stem}.png") for stem in stems])


def test_the_pictures_of_two_eyes_are_two_volumes(tmp_path, volume):
    for index, page in enumerate(volume):
        Image.fromarray(page).save(tmp_path / f"OD_{index}.png")
        Image.fromarray(255 - page).save(tmp_path / f"os_{index}.png")
    right, left = find_scans(tmp_path, stack=True, eye="OD")
    assert (right.series, left.series, len(left.files())) == ("OD", "OS", 5)
    assert (right.read().image * 255).round().tolist() == volume.tolist()
    with pytest.raises(InputError, match="those named OS are stated to be OD"):
        left.read()
