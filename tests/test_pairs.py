import pytest
from scoring import photo, save

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images.pairs import match_pairs, pair_folders


def matched(folder, names):
    for name in names:
        save(folder / name, photo())
    pairs = match_pairs(*pair_folders(folder))
    return [tuple(path.relative_to(folder).as_posix() for path in (pair.noisy, pair.clean)) for pair in pairs]


@pytest.mark.parametrize(
    "pairs",
    [
        [("noisy/a.jpg", "clean/a.jpg"), ("noisy/a.png", "clean/a.png"), ("noisy/b/a.png", "clean/b/a.png")],
        [("Noisy/IMG_1.JPG", "CLEAN/img_1.png")],
        [("noisy/cafe\u0301.png", "clean/caf\u00e9.png")],
        [("noisy/real_estate_real.png", "clean/real_estate_mean.png")],
        [("real_estate_real.JPG", "real_estate_mean.JPG"), ("toy_Real.JPG", "toy_mean.JPG")],
        [("1/0001_NOISY_SRGB_010.PNG", "1/0001_GT_SRGB_010.PNG"), ("2/NOISY_SRGB_010.PNG", "2/GT_SRGB_010.PNG")],
    ],
)
def test_names_match_as_people_and_public_sets_write_them(tmp_path, pairs):
    assert matched(tmp_path, [name for pair in pairs for name in pair]) == pairs


def test_clean_pictures_that_merely_hold_a_mark_are_no_pairs(tmp_path):
    for name in ("real_estate.png", "mean_dog.png", "dog.png", "dog_denoised.png"):
        save(tmp_path / name, photo())
    assert pair_folders(tmp_path) is None


def test_every_fault_is_named_at_once(tmp_path):
    save(tmp_path / "noisy/size.png", photo(width=20))
    names = "noisy/fine.png clean/fine.png noisy/lone.png clean/spare.png noisy/two.bmp clean/two.png clean/two.jpg"
    with pytest.raises(DenoiserError) as caught:
        matched(tmp_path, [*names.split(), "clean/size.png"])
    for fault in ("lone.png: unmatched", "spare.png: unmatched", "two.png: ambiguous", "20x48 differs from 64x48"):
        assert fault in str(caught.value)
    assert "fine" not in str(caught.value)
