"""Each format gives back what it was given, as seen by another library."""

import struct
import sys
import zlib

import imagecodecs
import numpy as np
import OpenEXR
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import (
    EXIF_DIRECTORY,
    GPS_DIRECTORY,
    ICC,
    IPTC,
    ISO,
    MAKE,
    ORIENTATION,
    XMP,
    noisy,
    opened,
    psnr,
    random_samples,
    save_photo,
    save_tagged_jpeg,
)
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from denoiser_cli import DenoiserError
from denoiser_cli.images import Limits, Picture, read_picture, read_size, write_picture
from denoiser_cli.images.stamp import make_stamp, read_stamp

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)
sides = st.integers(1, 37)
STAMP = make_stamp("test")
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".bmp", ".exr", ".heic"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trips")


def rewrite(source, change=lambda picture: picture, suffix=None, **options):
    target = source.with_name("out" + (suffix or source.suffix))
    write_picture(change(read_picture(source)), target, stamp=STAMP, **options)
    assert read_stamp(target) == STAMP
    return target


def inverted(picture):
    return picture.with_planes([-plane if plane.dtype.kind == "f" else ~plane for plane in picture.planes()])


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@seeded
@given(sides, sides, st.integers(1, 4), st.sampled_from(["uint8", "uint16"]))
def test_png_changes_the_colour_and_never_the_alpha(folder, height, width, channels, dtype):
    samples = random_samples((height, width, channels), dtype)
    (folder / "in.png").write_bytes(imagecodecs.png_encode(samples))
    assert read_size(folder / "in.png") == (height, width)
    result = imagecodecs.imread(rewrite(folder / "in.png", inverted)).reshape(samples.shape)
    colours = 3 if channels > 2 else 1
    assert_same(result, np.dstack([~samples[..., :colours], samples[..., colours:]]))


@settings(seeded, max_examples=150)
@given(
    sides,
    sides,
    st.sampled_from(
        [("minisblack", 1), ("miniswhite", 1), ("minisblack", 5), ("rgb", 3), ("rgb", 4), ("separated", 4)]
    ),
    st.sampled_from(["uint8", "int8", "uint16", "int16", "uint32", "int32", "float16", "float32", "float64"]),
    st.fixed_dictionaries(
        {
            "compression": st.sampled_from([None, "lzw", "zlib", "packbits", "zstd"]),
            "byteorder": st.sampled_from("<>"),
            "bigtiff": st.booleans(),
            "tile": st.sampled_from([None, (16, 16)]),
        }
    ),
    st.booleans(),
    st.booleans(),
)
def test_tiff_keeps_values_and_layout(folder, height, width, colour, dtype, layout, planar, predictor):
    photometric, channels = colour
    shape = (height, width) if channels == 1 else (channels, height, width) if planar else (height, width, channels)
    samples = random_samples(shape, dtype)
    planes = None if channels == 1 else "separate" if planar else "contig"
    predictor = predictor and layout["compression"] in ("lzw", "zlib")
    tifffile.imwrite(
        folder / "in.tif", samples, photometric=photometric, planarconfig=planes, predictor=predictor, **layout
    )
    with tifffile.TiffFile(folder / "in.tif") as before, tifffile.TiffFile(rewrite(folder / "in.tif")) as after:
        assert_same(after.asarray(), samples)
        for name in ("photometric", "compression", "planarconfig", "extrasamples", "is_tiled", "predictor"):
            assert getattr(after.pages[0], name) == getattr(before.pages[0], name)


@seeded
@given(sides, sides, st.sampled_from([10, 12, 14]), st.booleans())
def test_packed_tiff_keeps_its_depth(folder, height, width, bits, rgb):
    samples = random_samples((height, width, 3) if rgb else (height, width), "uint16") >> (16 - bits)
    tifffile.imwrite(folder / "in.tif", samples, bitspersample=bits, photometric="rgb" if rgb else "minisblack")
    with tifffile.TiffFile(rewrite(folder / "in.tif")) as tiff:
        assert tiff.pages[0].bitspersample == bits
        assert_same(tiff.asarray(), samples)


@seeded
@given(sides, sides, st.sampled_from([(".bmp", 1), (".bmp", 3), (".webp", 3), (".webp", 4)]))
def test_lossless_webp_and_bmp_are_exact(folder, height, width, kind):
    suffix, channels = kind
    samples = random_samples((height, width, channels) if channels > 1 else (height, width), "uint8")
    Image.fromarray(samples).save(folder / f"in{suffix}", lossless=True, exact=True)
    assert_same(np.asarray(opened(rewrite(folder / f"in{suffix}"))), np.asarray(opened(folder / f"in{suffix}")))


@seeded
@given(sides, sides, st.sampled_from(["float16", "float32"]), st.sampled_from(["ZIP", "PIZ", "DWAA"]), st.booleans())
def test_exr_changes_only_the_finished_picture(folder, height, width, dtype, compression, tiled):
    names = ["A", "Z", *(f"{layer}{letter}" for layer in ("", "albedo.", "diffuse.") for letter in "RGB"), "N.X", "N.Y"]
    channels = {name: random_samples((height, width), dtype, seed) for seed, name in enumerate(names)}
    channels["id"] = random_samples((height, width), "uint32")
    header = {"compression": getattr(OpenEXR, f"{compression}_COMPRESSION"), "owner": "Zoë"}
    if tiled:
        header |= {"type": OpenEXR.tiledimage, "tiles": OpenEXR.TileDescription()}
    OpenEXR.File(header, channels).write(str(folder / "in.exr"))
    before = OpenEXR.File(str(folder / "in.exr"), separate_channels=True)
    after = OpenEXR.File(str(rewrite(folder / "in.exr", inverted)), separate_channels=True)
    assert after.header()["owner"] == "Zoë"
    assert after.channels().keys() == before.channels().keys()
    for name, channel in before.channels().items():
        assert_same(after.channels()[name].pixels, -channel.pixels if name in "RGB" else channel.pixels)


def test_exr_parts_and_crop(tmp_path):
    layers = {name: random_samples((9, 11, 3), "float32", seed) for seed, name in enumerate(["beauty", "normal"])}
    OpenEXR.File([OpenEXR.Part({}, {"RGB": rgb}, name) for name, rgb in layers.items()]).write(str(tmp_path / "in.exr"))
    target = rewrite(tmp_path / "in.exr", lambda picture: inverted(picture).cropped(slice(2, 5), slice(4, 9)))
    beauty, normal = OpenEXR.File(str(target)).parts
    assert_same(beauty.channels["RGB"].pixels, -layers["beauty"][2:5, 4:9])
    assert_same(normal.channels["RGB"].pixels, layers["normal"][2:5, 4:9])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif", ".bmp", ".heic"])
def test_alpha_is_exact_even_in_lossy_files(tmp_path, suffix):
    samples = np.dstack([noisy(0, 33, 47), random_samples((33, 47), "uint8")])
    write_picture(Picture.from_array(samples), tmp_path / f"in{suffix}", quality=60)
    assert_same(read_picture(rewrite(tmp_path / f"in{suffix}", inverted)).pages[0].extra, samples[..., 3:])


def test_bmp_keeps_alpha_that_its_header_does_not_declare(tmp_path):
    samples = random_samples((5, 7, 4), "uint8")
    Image.fromarray(samples).save(tmp_path / "in.bmp")
    assert_same(read_picture(rewrite(tmp_path / "in.bmp")).pages[0].samples(), samples)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
@pytest.mark.parametrize(("mode", "widened"), [("P", "RGB"), ("1", "L")])
def test_palettes_and_single_bits_are_widened(tmp_path, suffix, mode, widened):
    image = Image.fromarray(noisy(0, 9, 13)).convert(mode)
    image.save(tmp_path / f"in{suffix}")
    assert_same(np.asarray(opened(rewrite(tmp_path / f"in{suffix}"))), np.asarray(image.convert(widened)))


def test_png_keeps_text_and_turns_palette_transparency_into_alpha(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("Title", "港")
    chunks.add(b"gAMA", struct.pack(">I", 45455))
    Image.fromarray(noisy(0, 9, 13)).quantize(4).save(tmp_path / "in.png", transparency=2, pnginfo=chunks)
    result = opened(rewrite(tmp_path / "in.png"))
    assert (result.info["Title"], result.info["gamma"]) == ("港", 0.45455)
    assert_same(np.asarray(result), np.asarray(opened(tmp_path / "in.png").convert("RGBA")))


@pytest.mark.parametrize(("quality", "subsampling"), [(60, 2), (98, 1), (100, 0)])
def test_jpeg_keeps_its_segments_and_loses_no_quality(tmp_path, quality, subsampling):
    source = save_tagged_jpeg(tmp_path / "in.jpg", quality=quality, subsampling=subsampling, comment="hello")
    before, after = opened(source), opened(rewrite(source))
    assert [segment for segment in after.applist if segment[0] != "APP15"] == before.applist
    assert JpegImagePlugin.get_sampling(after) == subsampling
    for table in (0, 1):
        assert (np.array(after.quantization[table]) <= before.quantization[table]).all()
    assert sum(opened(rewrite(source, quality=30)).quantization[0]) > sum(before.quantization[0])


def test_jpeg_keeps_its_attached_picture(tmp_path):
    source = save_photo(
        tmp_path / "in.jpg", format="MPO", save_all=True, append_images=[Image.fromarray(noisy(1, 8, 8))]
    )
    before, after = opened(source), opened(rewrite(source, inverted))
    before.seek(1)
    after.seek(1)
    assert_same(np.asarray(after), np.asarray(before))


def test_cmyk_stays_cmyk_or_is_converted_with_a_note(tmp_path):
    Image.fromarray(noisy(sigma=0)).convert("CMYK").save(tmp_path / "in.jpg", quality=95)
    for suffix in (".jpg", ".tif"):
        result = opened(rewrite(tmp_path / "in.jpg", suffix=suffix))
        assert result.mode == "CMYK"
        assert psnr(np.asarray(result) / 255, np.asarray(opened(tmp_path / "in.jpg")) / 255) > 45
    assert opened(rewrite(tmp_path / "out.tif", suffix=".jpg")).mode == "CMYK"
    assert "CMYK" in write_picture(read_picture(tmp_path / "in.jpg"), tmp_path / "rgb.png")[0]
    assert psnr(np.asarray(opened(tmp_path / "rgb.png")) / 255, noisy(sigma=0) / 255) > 40


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif", ".heic"])
def test_metadata_crosses_formats_and_comes_back(tmp_path, suffix):
    notes = write_picture(read_picture(save_tagged_jpeg(tmp_path / "in.jpg")), tmp_path / f"between{suffix}")
    result = rewrite(rewrite(tmp_path / f"between{suffix}"), suffix=".jpg")
    image = opened(result)
    exif = image.getexif()
    assert (exif[MAKE], exif.get_ifd(EXIF_DIRECTORY)[ISO], exif.get_ifd(GPS_DIRECTORY)[1]) == ("Acme", 6400, "N")
    assert (image.info["icc_profile"], image.info["xmp"]) == (ICC, XMP)
    upright = [np.asarray(ImageOps.exif_transpose(each)) / 255 for each in (image, opened(tmp_path / "in.jpg"))]
    assert psnr(*upright) > 30
    if suffix in (".png", ".tif"):
        assert (notes, image.info["dpi"]) == ([], (300, 300))
        assert IPTC in result.read_bytes()
    else:
        assert "cannot hold IPTC, the resolution" in notes[0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_survives(tmp_path, orientation):
    source = save_tagged_jpeg(tmp_path / "in.jpg", orientation)
    assert opened(rewrite(source, suffix=".avif")).getexif()[ORIENTATION] == orientation
    turned = opened(rewrite(source, suffix=".bmp"))
    assert_same(np.asarray(turned), np.asarray(ImageOps.exif_transpose(opened(source))))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_stripping_leaves_colour_and_orientation(tmp_path, suffix):
    write_picture(read_picture(save_tagged_jpeg(tmp_path / "tagged.jpg")), tmp_path / f"in{suffix}")
    assert b"Acme" in (tmp_path / f"in{suffix}").read_bytes()
    result = rewrite(tmp_path / f"in{suffix}", Picture.stripped)
    assert (opened(result).info["icc_profile"], opened(result).getexif()[ORIENTATION]) == (ICC, 6)
    assert not any(secret in result.read_bytes() for secret in (b"Acme", XMP, IPTC, b"iptc"))


def test_deep_avif_and_heic_keep_depth_and_colour_tags(tmp_path):
    samples = noisy(sigma=0).astype(np.uint16) * 4
    (tmp_path / "in.avif").write_bytes(
        imagecodecs.avif_encode(samples, 100, bitspersample=10, primaries=9, transfer=16)
    )
    result = rewrite(tmp_path / "in.avif")
    assert_same(imagecodecs.imread(result), samples)
    assert b"nclx" + struct.pack(">HH", 9, 16) in result.read_bytes()
    heif = pillow_heif.open_heif(rewrite(rewrite(tmp_path / "in.avif", suffix=".heic")), convert_hdr_to_8bit=False)
    assert (heif.info["bit_depth"], heif.info["nclx_profile"]["transfer_characteristics"]) == (10, 16)
    assert psnr(np.asarray(heif) / 65535, samples / 1023) > 40


@pytest.mark.parametrize("flavour", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {}])
def test_stacks_keep_axes_and_calibration(tmp_path, flavour):
    stack = random_samples((2, 3, 2, 9, 11), "uint16")
    fields = {"axes": "TZCYX", "spacing": 0.5, "unit": "um", "PhysicalSizeZ": 0.5}
    tifffile.imwrite(
        tmp_path / "in.tif", stack, resolution=(4, 4), metadata=fields, photometric="minisblack", **flavour
    )
    picture = read_picture(tmp_path / "in.tif")
    assert [page.series for page in picture.pages] == [(0, 0), (0, 1)] * 6
    with (
        tifffile.TiffFile(tmp_path / "in.tif") as before,
        tifffile.TiffFile(rewrite(tmp_path / "in.tif", inverted)) as after,
    ):
        assert_same(after.asarray(), ~stack)
        assert after.series[0].axes == "TZCYX"
        assert after.series[0].dataoffset is not None  # ImageJ needs the images to follow each other
        assert (after.pages[0].description, after.pages[0].resolution) == (before.pages[0].description, (4, 4))
    cropped = rewrite(tmp_path / "in.tif", lambda picture: picture.cropped(slice(1, 7), slice(2, 9)))
    assert_same(tifffile.imread(cropped), stack[..., 1:7, 2:9])
    with pytest.raises(DenoiserError, match="holds one page"):
        rewrite(tmp_path / "in.tif", suffix=".png")


def test_ome_refers_to_the_new_file(tmp_path):
    xml = '<OME UUID="urn:uuid:1"><UUID FileName="in.tif">urn:uuid:1</UUID></OME>'
    tifffile.imwrite(tmp_path / "in.tif", noisy(), description=xml, metadata=None)
    assert opened(rewrite(tmp_path / "in.tif")).tag_v2[270] == xml.replace("in.tif", "out.tif")


def test_a_dng_is_developed_and_not_read_as_a_grey_mosaic(tmp_path, monkeypatch):
    mosaic = np.tile(np.array([[3000, 1000], [1000, 300]], np.uint16), (32, 48))
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50717, "H", 1, 4095),
    ]
    tags += [(MAKE, "s", 0, "Acme"), (ORIENTATION, "H", 1, 6), (50728, "2I", 3, (1,) * 6)]
    tifffile.imwrite(tmp_path / "named.tif", mosaic, photometric="cfa", extratags=tags, metadata=None)
    with tifffile.TiffFile(rewrite(tmp_path / "named.tif")) as tiff:
        red, green, blue = tiff.asarray()[32, 48]
        assert (tiff.pages[0].shape, tiff.pages[0].dtype) == ((64, 96, 3), np.uint16)
        assert (tiff.pages[0].tags[MAKE].value, tiff.pages[0].tags[ORIENTATION].value) == ("Acme", 6)
        assert red > green > blue
    monkeypatch.delitem(sys.modules, "denoiser_cli.images.formats.raw")
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(DenoiserError, match=r"named\.tif: .*denoiser-cli\[raw\]"):
        read_picture(tmp_path / "named.tif")


def test_light_crosses_between_exr_and_png(tmp_path):
    Image.fromarray(np.full((4, 4, 3), 188, np.uint8)).save(tmp_path / "in.png")
    light = rewrite(tmp_path / "in.png", suffix=".exr")
    assert OpenEXR.File(str(light)).channels()["RGB"].pixels == pytest.approx(0.503, abs=0.001)
    assert "float16" in write_picture(read_picture(light), tmp_path / "back.png")[0]
    assert imagecodecs.imread(tmp_path / "back.png") / 257 == pytest.approx(188, abs=0.1)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.95])
def test_a_cut_off_file_is_refused_in_one_line(tmp_path, capfd, suffix, share):
    path = tmp_path / f"cut{suffix}"
    write_picture(Picture.from_array(noisy(0, 48, 64)), path)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    capfd.readouterr()
    with pytest.raises(DenoiserError, match=rf"^.*cut\{suffix}: .+\Z"):
        read_picture(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("flavour", [{"imagej": True}, {"ome": True}, {"compression": "zlib", "metadata": None}])
def test_half_a_stack_is_not_taken_for_a_shorter_one(tmp_path, flavour):
    tifffile.imwrite(tmp_path / "in.tif", random_samples((8, 40, 40), "uint16"), **flavour)
    (tmp_path / "in.tif").write_bytes((tmp_path / "in.tif").read_bytes()[:14000])
    with pytest.raises(DenoiserError, match="cut-off"):
        read_picture(tmp_path / "in.tif")


@pytest.mark.parametrize("suffix", [".png", ".webp", ".avif"])
def test_animations_are_refused(tmp_path, suffix):
    path = save_photo(tmp_path / f"in{suffix}", save_all=True, append_images=[Image.fromarray(noisy(1, 40, 56))])
    with pytest.raises(DenoiserError, match="animation"):
        read_picture(path)


def test_limits_are_checked_from_the_header(tmp_path):
    data = bytearray(save_photo(tmp_path / "vast.png").read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "vast.png").write_bytes(data)
    with pytest.raises(DenoiserError, match=r"3,600\.0 megapixels.*--max-megapixels"):
        read_picture(tmp_path / "vast.png")
    tifffile.imwrite(tmp_path / "long.tif", np.zeros((5, 8, 8), np.uint8))
    with pytest.raises(DenoiserError, match="5 pages"):
        read_picture(tmp_path / "long.tif", Limits(pages=4))


def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch):
    path = tmp_path / "tall.jpg"
    Image.new("L", (1000, 1000)).save(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 400_000)
    assert (read_picture(path).size, Image.MAX_IMAGE_PIXELS) == ((1000, 1000), 400_000)
