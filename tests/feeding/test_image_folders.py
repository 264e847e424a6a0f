"""Folders of pictures, as users have them."""

import re
import threading

import numpy as np
import pytest
from feeding_tools import assert_same_batches, epoch, run_program
from PIL import ExifTags, Image, ImageOps

import headrace as hr

ORANGE = (250, 120, 10)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (9, 7), ORANGE)).save(path, **options)
    return path


def only_picture(root, size, **options):
    ((picture,),) = [
        b["image"] for b in epoch(hr.Feeder(hr.ImageFolderSource(root, size, **options)))
    ]
    return picture.transpose(1, 2, 0)


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def test_classes_are_sorted_and_only_visible_pictures_count(device, tmp_path):
    wanted = ["cat/A.JPG", "cat/b.jpeg", "cat/more/c.PNG", "dög/a b.webp", "dög/z.bmp"]
    for name in [*reversed(wanted), "cat/.d.png", "cat/.thumbs/e.png", ".cache/f.png", "loose.png"]:
        save(tmp_path / name)
    for junk in "cat/._A.JPG", "cat/Thumbs.db", "cat/notes.pdf", "__MACOSX/._cat":
        (tmp_path / junk).parent.mkdir(exist_ok=True)
        (tmp_path / junk).write_bytes(b"junk")
    source = hr.ImageFolderSource(str(tmp_path), (4, 6))
    (batch,) = epoch(hr.Feeder(source, device=device))
    assert (source.classes, source.paths) == (["cat", "dög"], [tmp_path / name for name in wanted])
    assert batch["label"].tolist() == source.labels.tolist() == [0, 0, 0, 1, 1]
    assert (batch["image"].shape, batch["image"].dtype) == ((5, 3, 4, 6), np.uint8)
    assert np.abs(batch["image"].transpose(0, 2, 3, 1) - np.array(ORANGE)).max() <= 3
    assert repr(source).startswith(
        "ImageFolderSource(5 rows, 2 classes, 'image': uint8 (batch, 3, 4"
    )


def palette():
    image = Image.new("P", (5, 5), 1)
    image.putpalette([0, 0, 0, *ORANGE])
    return image


@pytest.mark.parametrize(
    ("name", "image", "options", "colour"),
    [
        ("grey.png", Image.new("L", (5, 5), 77), {}, (77, 77, 77)),
        ("bits.png", Image.new("1", (5, 5), 1), {}, (255, 255, 255)),
        ("deep.png", Image.new("I;16", (5, 5), 77 * 257), {}, (77, 77, 77)),
        ("palette.gif", palette(), {}, ORANGE),
        ("palette.png", palette(), {"transparency": bytes([128, 255])}, ORANGE),
        ("clear.png", palette(), {"transparency": 1}, (255, 255, 255)),
        ("solid.png", Image.new("RGBA", (5, 5), (*ORANGE, 255)), {}, ORANGE),
        ("veiled.png", Image.new("RGBA", (5, 5), (0, 0, 255, 51)), {}, (204, 204, 255)),
        ("veiled grey.png", Image.new("LA", (5, 5), (0, 51)), {}, (204, 204, 204)),
        ("print.jpg", Image.new("CMYK", (8, 8), (5, 135, 245, 0)), {"quality": 100}, ORANGE),
        ("a png.jpg", Image.new("RGB", (5, 5), ORANGE), {"format": "PNG"}, ORANGE),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_kind_of_picture_has_the_colour_that_it_shows(tmp_path, name, image, options, colour):
    save(tmp_path / "a" / name, image, **options)
    np.testing.assert_array_equal(only_picture(tmp_path, 3), np.full((3, 3, 3), colour))
    grey = Image.new("RGB", (1, 1), colour).convert("L").getpixel((0, 0))
    np.testing.assert_array_equal(only_picture(tmp_path, 3, mode="L"), np.full((3, 3, 1), grey))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, -1)])
@pytest.mark.parametrize("kind", ["jpg", "png", "tiff"])
def test_a_photo_is_turned_upright(tmp_path, kind, orientation, turns):
    upright, exif = np.kron([[0, 80, 160], [240, 40, 200]], np.ones((8, 8))), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(np.rot90(upright, turns).astype(np.uint8))
    save(tmp_path / f"a/photo.{kind}", stored, exif=exif)
    np.testing.assert_array_equal(only_picture(tmp_path, (16, 24), mode="L")[..., 0], upright)


def test_a_picture_is_cropped_around_its_centre_and_not_squeezed(tmp_path):
    save(tmp_path / "a/wide.png", Image.fromarray(noise(6, 20)))
    np.testing.assert_array_equal(only_picture(tmp_path, 6), noise(6, 20)[:, 7:13])


def test_a_large_jpeg_is_close_to_what_decoding_all_of_it_gives(tmp_path):
    path = save(tmp_path / "a/large.jpg", Image.fromarray(noise(9, 12)).resize((1024, 768)))
    with Image.open(path) as image:
        full = np.asarray(ImageOps.fit(image, (32, 32), Image.Resampling.BILINEAR), int)
    assert np.abs(only_picture(tmp_path, 32) - full).mean() < 2


def test_pictures_are_decoded_side_by_side_and_keep_their_labels(tmp_path, monkeypatch):
    for row in range(12):
        save(tmp_path / f"{row // 4}/{row:02}.png", Image.fromarray(noise(5, 5, row)))
    arrays = {"image": np.stack([noise(5, 5, row).transpose(2, 0, 1) for row in range(12)])}
    sources = (
        hr.ImageFolderSource(tmp_path, 5, threads=3),
        hr.ArraySource(arrays | {"label": np.arange(12) // 4}),
    )
    together, open_picture = threading.Barrier(3, timeout=20), Image.open

    def open_with_two_others(*arguments, **options):
        together.wait()
        return open_picture(*arguments, **options)

    monkeypatch.setattr(Image, "open", open_with_two_others)
    assert_same_batches(*(epoch(hr.Feeder(s.split(0.25)[0], 3, True)) for s in sources))


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda path: path.write_text("<html>Not found</html>"), hr.FormatError),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), hr.FormatError),
        (lambda path: path.write_bytes(b""), hr.FormatError),
        (lambda path: Image.new("F", (5, 5)).save(path, "TIFF"), hr.FormatError),
        (lambda path: path.unlink(), hr.FileMissingError),
    ],
)
def test_a_picture_that_cannot_be_read_is_named_and_the_epoch_can_resume(tmp_path, spoil, error):
    paths = [
        save(tmp_path / f"a/{row}.png", Image.fromarray(noise(20, 20, row))) for row in range(6)
    ]
    feeder = hr.Feeder(hr.ImageFolderSource(tmp_path, 4), 2)
    expected, contents = epoch(feeder), paths[3].read_bytes()
    spoil(paths[3])
    batches = iter(feeder)
    next(batches)
    state = feeder.state_dict()
    with pytest.raises(error, match=f"the picture {re.escape(str(paths[3]))} cannot be read"):
        next(batches)
    paths[3].write_bytes(contents)
    feeder.load_state_dict(state)
    assert_same_batches(epoch(feeder), expected[1:])


def test_folders_and_options_that_make_no_sense_are_refused(tmp_path):
    save(tmp_path / "cat/a.png")
    (tmp_path / "dog").mkdir()
    for arguments, error, message in [
        ((tmp_path / "absent", 4), hr.FileMissingError, "absent cannot be listed"),
        ((tmp_path / "cat/a.png", 4), hr.FileError, "a.png cannot be listed"),
        ((tmp_path / "cat", 4), hr.InvalidArgumentError, "needs one for each class"),
        ((tmp_path, 4), hr.InvalidArgumentError, "dog has no pictures"),
        ((tmp_path, 0), hr.InvalidArgumentError, "from 1 to 16384"),
        ((tmp_path, (3, 4, 4)), hr.InvalidArgumentError, "size must be"),
        ((tmp_path, 4, "CMYK"), hr.InvalidArgumentError, "mode must be"),
        ((tmp_path, 4, "L", 0), hr.InvalidArgumentError, "threads must be at least 1"),
        ((None, 4), hr.ArgumentTypeError, "root must be a str or a Path"),
    ]:
        with pytest.raises(error, match=message):
            hr.ImageFolderSource(*arguments)


def test_pillow_is_needed_only_by_this_source_and_a_program_may_end_amid_an_epoch(tmp_path):
    for row in range(40):
        save(tmp_path / f"a/{row}.png")
    program = """
        assert "PIL" not in sys.modules
        sys.modules["PIL"] = None
        try:
            hr.ImageFolderSource(sys.argv[1], 4)
        except ImportError as error:
            print(error)
        del sys.modules["PIL"]
        feeder = hr.Feeder(hr.ImageFolderSource(sys.argv[1], 256), 2, prefetch=20)
        next(iter(feeder))
    """
    assert "headrace[images]" in run_program(program, tmp_path)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_one_picture_is_read_as_the_source_reads_it(mode, tmp_path):
    translucent = Image.fromarray(np.dstack([noise(30, 20), noise(30, 20, seed=1)[..., 0]]))
    path = save(tmp_path / "class/a.png", translucent)
    picture = hr.ImageFolderSource.read_image(str(path), (8, 6), mode)
    expected = only_picture(tmp_path, (8, 6), mode=mode).transpose(2, 0, 1)
    np.testing.assert_array_equal(picture, expected, strict=True)


def test_one_picture_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "text.png").write_text("no picture")
    with pytest.raises(hr.FormatError, match="text.png cannot be read"):
        hr.ImageFolderSource.read_image(tmp_path / "text.png", 8)
    with pytest.raises(hr.FileMissingError, match="gone.png"):
        hr.ImageFolderSource.read_image(tmp_path / "gone.png", 8)
    with pytest.raises(hr.InvalidArgumentError, match="size must be"):
        hr.ImageFolderSource.read_image(tmp_path / "text.png", 0)


def test_a_phones_photographs_are_not_skipped_in_silence(tmp_path):
    path = save(tmp_path / "cat/a.png")
    (tmp_path / "cat/IMG_1.HEIC").write_bytes(b"junk")
    with pytest.warns(UserWarning, match="1 of them, such as .*IMG_1.HEIC") as caught:
        source = hr.ImageFolderSource(tmp_path, 8)
    assert (source.paths, caught[0].filename) == ([path], __file__)
