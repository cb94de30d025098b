"""ImageDecoder, against Pillow."""

import io

import numpy as np
import pytest
from PIL import Image

import nicolo
from harness import model, session


def decode(file, pixel_format="RGB"):
    node = f'y = ImageDecoder<pixel_format = "{pixel_format}">(x)'
    engine = session(model(f"g (uint8[n] x) => (uint8[h, w, c] y) {{ {node} }}"))
    return engine.run(None, {"x": np.frombuffer(file, np.uint8)})[0]


def encoded(form):
    y, x = np.mgrid[:37, :50]
    file = io.BytesIO()
    Image.fromarray(np.uint8(np.stack([5 * x, 6 * y, 255 - 2 * (x + y)], 2))).save(file, form)
    return file.getvalue()


@pytest.mark.parametrize(("form", "rounding"), [("PNG", 0), ("BMP", 0), ("PPM", 0), ("JPEG", 3)])
def test_formats(form, rounding):
    file = encoded(form)
    image = Image.open(io.BytesIO(file))
    rgb, gray = np.asarray(image, int), np.asarray(image.convert("L"), int)[..., None]
    for pixel_format, expected in {"RGB": rgb, "BGR": rgb[..., ::-1], "Grayscale": gray}.items():
        np.testing.assert_allclose(decode(file, pixel_format), expected, rtol=0, atol=rounding)


@pytest.mark.parametrize("name", ["JPEG 2000", "TIFF", "WebP"])
def test_other_formats_are_refused_by_name(name):
    with pytest.raises(nicolo.Error, match=f"{name} images are not supported"):
        decode(encoded(name.replace(" ", "")))


def test_a_damaged_file_gives_an_empty_image():
    for file in b"", b"text", encoded("PNG")[:60]:
        assert decode(file).shape == (0, 0, 3)


@pytest.mark.parametrize(("magic", "channel_count"), [("P5", 1), ("P6", 3)])
@pytest.mark.parametrize("max_sample", [15, 255, 1023, 65535])
def test_netpbm_samples_are_scaled(magic, channel_count, max_sample):
    samples = np.random.default_rng(0).integers(0, max_sample + 1, (5, 7, channel_count))
    file = f"{magic} # comment\n7 5\n{max_sample}\n".encode()
    file += samples.astype(">u2" if max_sample > 255 else "u1").tobytes()
    expected = np.broadcast_to(np.round(samples * 255 / max_sample), (5, 7, 3))
    np.testing.assert_array_equal(decode(file), expected)
    assert decode(file[:-1]).shape == (0, 0, 3)


def test_jpeg_with_an_oversized_huffman_table_gives_an_empty_image():
    file = encoded("JPEG")
    table = b"\0" + b"\xff" * 16 + bytes(16 * 255)
    segment = b"\xff\xc4" + (2 + len(table)).to_bytes(2) + table
    for offset in 2, len(file) - 2:
        assert decode(file[:offset] + segment + file[offset:]).shape == (0, 0, 3)
    comment = b"\xff\xfe" + (2 + len(segment)).to_bytes(2) + segment
    np.testing.assert_array_equal(decode(file[:2] + comment + file[2:]), decode(file))


def test_index_outside_the_palette_is_black():
    image = Image.new("P", (4, 4), 200)
    image.putpalette([9, 9, 9])
    image.save(file := io.BytesIO(), "BMP")
    np.testing.assert_array_equal(decode(file.getvalue()), np.zeros((4, 4, 3)))
