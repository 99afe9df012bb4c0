import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from symvqa import InputError
from symvqa.datasets.inputs.images import list_images, read_image, read_picture

SIZE = (96, 64)
ROWS, COLUMNS = np.mgrid[:64, :96]
PIXELS = np.stack([40 + 2 * COLUMNS, 30 + 3 * ROWS, 200 - ROWS - COLUMNS], -1).astype(np.uint8)
IMAGE = Image.fromarray(PIXELS)


def png(width, height, depth, rows):
    """Pillow writes neither 16-bit colour nor a header that lies."""
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))]
    chunks += [(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows))), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks
    )


def gap(source, pixels=PIXELS):
    return np.abs(read_picture(source, SIZE).pixels.astype(int) - pixels).mean()


@pytest.mark.parametrize(
    ("name", "image", "most"),
    [
        ("a.png", IMAGE, 0),
        ("a.png", IMAGE.convert("RGBA"), 0),
        ("a.bmp", IMAGE, 0),
        ("a.tiff", IMAGE, 0),
        ("a.png", IMAGE.quantize(256), 4),
        ("a.JPG", IMAGE, 2),
        ("a.jpg", IMAGE.convert("CMYK"), 2),
        ("a.webp", IMAGE, 2),
        ("a.png", IMAGE.resize((480, 320)), 1),
        ("a.png", IMAGE.resize((48, 32)), 1),
    ],
)
def test_a_picture_reads_the_same_however_it_is_saved(tmp_path, name, image, most):
    image.save(tmp_path / name)
    assert gap(tmp_path / name) <= most


def test_sixteen_bits_are_scaled(tmp_path):
    deep = PIXELS.astype(np.uint16) * 257
    (tmp_path / "color.png").write_bytes(png(*SIZE, 16, [row.astype(">u2").tobytes() for row in deep]))
    Image.fromarray(deep[..., 0]).save(tmp_path / "grey.png")
    assert gap(tmp_path / "color.png") == gap(tmp_path / "grey.png", PIXELS[..., :1]) == 0


@pytest.mark.parametrize(("orientation", "angle"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_is_undone(tmp_path, orientation, angle):
    exif = Image.Exif()
    exif[0x0112] = orientation
    IMAGE.rotate(angle, expand=True).save(tmp_path / "a.jpg", exif=exif)
    assert gap(tmp_path / "a.jpg") < 2


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_applied_once(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    IMAGE.save(tmp_path / "plain.png", exif=exif)
    IMAGE.save(tmp_path / f"a.{suffix}", exif=exif)
    with Image.open(tmp_path / "plain.png") as plain:
        assert np.array_equal(
            read_image(read_image(tmp_path / f"a.{suffix}")), ImageOps.exif_transpose(plain)
        )


def test_an_exif_tag_of_the_wrong_type_does_not_stop_the_rotation(tmp_path):
    orientation, resolution = (
        struct.pack("<HHII", 0x0112, 3, 1, 6),
        struct.pack("<HHI4s", 0x011A, 2, 3, b"72"),
    )
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution + bytes(4)
    IMAGE.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    assert gap(tmp_path / "a.jpg") < 2


def test_another_shape_is_not_stretched():
    picture = read_picture(IMAGE.resize((128, 128)), SIZE)
    assert (picture.scale.tolist(), picture.offset.tolist()) == ([0.5, 0.5], [16, 0])
    assert not picture.pixels[:, :16].any() and picture.pixels[:, 16:80].all()


@pytest.mark.parametrize(("size", "offset"), [((96, 96), [0, -16]), ((160, 64), [-32, 0])])
def test_plain_bars_are_removed(size, offset):
    padded = ImageOps.pad(IMAGE, size, color="white")
    assert gap(padded) == 0 and read_picture(padded, SIZE).offset.tolist() == offset


def test_a_plain_background_is_not_taken_for_bars():
    canvas = Image.new("RGB", (192, 192), "white")
    canvas.paste(IMAGE, (40, 40))
    assert read_picture(canvas, SIZE).scale.tolist() == [1 / 3, 1 / 3]


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_a_cut_off_file_is_an_error(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    IMAGE.resize((480, 320)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"a.{suffix}: the image is cut off"):
        read_picture(path, SIZE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (png(9000, 9000, 8, []), "9,000 x 9,000 pixels; the limit is 80,000,000"),
        (png(60000, 60000, 8, []), "the limit is 80,000,000"),
        (b"", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "not an image"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, message):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_picture(tmp_path / "a.png", SIZE)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS / 255,
        PIXELS.astype(np.float32),
        (PIXELS / 255).astype(np.float16),
        PIXELS.astype(np.int64),
        PIXELS.astype(np.uint16) * 257,
        np.float32(PIXELS / 255).transpose(2, 0, 1),
        np.dstack([PIXELS / 255, np.ones((64, 96))]),
    ],
)
def test_arrays_of_any_usual_type_and_layout_are_read(array):
    assert gap(array) == 0


def test_a_filters_overshoot_is_clipped():
    assert np.asarray(read_image(np.array([[-0.05, 0.2, 1.08]])))[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ((PIXELS / 255 - 0.45) / 0.225, "undo any normalisation"),
        (PIXELS / 127.5 - 1, "undo any normalisation"),
        (PIXELS / 100, "from 0.3 to 2.3, so black and white are unknown"),
        (PIXELS - 128.0, "undo any normalisation"),
        (PIXELS.astype(int) - 128, "undo any normalisation"),
        (PIXELS * np.nan, "from nan to nan"),
        (PIXELS[None], r"not uint8 of shape \(1, 64, 96, 3\)"),
        (PIXELS > 99, "not bool"),
    ],
)
def test_an_array_whose_colours_are_unknown_is_an_error(array, message):
    with pytest.raises(InputError, match=message):
        read_image(array)


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_tiffs_are_read(tmp_path, dtype, white):
    levels = (PIXELS / 255 * white).astype(dtype)
    tifffile.imwrite(tmp_path / "gray.tif", levels[..., 0])
    tifffile.imwrite(tmp_path / "color.tif", levels, photometric="rgb", compression="zlib")
    tifffile.imwrite(
        tmp_path / "planes.tif", levels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    )
    tifffile.imwrite(
        tmp_path / "turned.tif", np.rot90(levels), photometric="rgb", extratags=[(0x0112, "H", 1, 6)]
    )
    assert gap(tmp_path / "gray.tif", PIXELS[..., :1]) == 0
    assert [gap(tmp_path / f"{name}.tif") for name in ("color", "planes", "turned")] == [0, 0, 0]


@pytest.mark.parametrize("kept", [6, 5000])
def test_a_cut_off_float_tiff_is_an_error(tmp_path, kept):
    tifffile.imwrite(path := tmp_path / "a.tif", np.float32(PIXELS), photometric="rgb")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"a\.tif: .*damaged"):
        read_image(path)


def test_a_folder_lists_only_its_images(tmp_path):
    for name in ("b.PNG", "a.jpg", "._a.jpg", "Thumbs.db"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["a.jpg", "b.PNG"]
