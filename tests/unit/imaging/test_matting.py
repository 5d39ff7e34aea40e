import cv2
import numpy as np
import pytest

from cgl.imaging.contact_shadow import is_product_suspended, render_contact_shadow
from cgl.imaging.filters import Edges, dilate_mask, erode_mask, select_components
from cgl.imaging.mask_codec import decode_mask, encode_mask
from cgl.imaging.matting import estimate_matte, extract_cutout, find_cut_edges, plan_matte

SIDE = 400
WHITE, NAVY = (255, 255, 255), (30, 40, 110)


def draw_disc(x=0.5, y=0.5, radius=0.3, side=SIDE):
    """Return an antialiased disc. The arguments are fractions of `side`."""
    rows, columns = np.ogrid[:side, :side]
    distance = np.hypot(columns + 0.5 - x * side, rows + 0.5 - y * side)
    return np.clip(radius * side - distance + 0.5, 0, 1).astype(np.float32)


def composite_photo(alpha, color=NAVY, backdrop=WHITE):
    alpha = alpha[..., None]
    return np.rint(alpha * np.array(color) + (1 - alpha) * np.array(backdrop)).astype(np.uint8)


def simulate_saliency(alpha):
    return cv2.GaussianBlur(cv2.resize(alpha, (96, 96), interpolation=cv2.INTER_AREA), (0, 0), 1)


def measure_edge_error(matte, expected):
    band = dilate_mask(expected > 0.5, 4) & ~erode_mask(expected > 0.5, 4)
    return np.abs(matte - expected)[band].mean()


@pytest.mark.parametrize(
    "backdrop",
    [WHITE, (235, 225, 205), (240, 190, 60), np.linspace((190,) * 3, (240,) * 3, SIDE)[:, None]],
    ids=["white", "beige", "yellow", "graded"],
)
@pytest.mark.parametrize("extension", [".png", ".jpg"])
def test_estimate_matte_recovers_alpha(backdrop, extension):
    alpha = draw_disc()
    options = [cv2.IMWRITE_JPEG_QUALITY, 80] if extension == ".jpg" else []
    _, encoded = cv2.imencode(extension, composite_photo(alpha, backdrop=backdrop), options)
    matte = estimate_matte(cv2.imdecode(encoded, cv2.IMREAD_COLOR), simulate_saliency(alpha))
    assert matte.dtype == np.float32
    assert measure_edge_error(matte, alpha) < 0.02
    assert np.abs(matte - alpha).mean() < 0.002


def test_estimate_matte_clears_non_salient_hole():
    alpha = draw_disc() - draw_disc(radius=0.12)
    matte = estimate_matte(composite_photo(alpha), simulate_saliency(alpha))
    assert matte[180:220, 180:220].max() == 0


def test_estimate_matte_clears_narrow_gap_that_saliency_misses():
    alpha = draw_disc()
    saliency = simulate_saliency(alpha)
    alpha[170:230, 105:111] = 0
    assert estimate_matte(composite_photo(alpha), saliency)[175:225, 107:109].max() == 0


def test_estimate_matte_keeps_white_print():
    pixels = composite_photo(draw_disc() - draw_disc(radius=0.1))
    assert estimate_matte(pixels, simulate_saliency(draw_disc()))[150:250, 150:250].min() == 1


def test_estimate_matte_keeps_cord_that_saliency_misses():
    alpha = draw_disc()
    saliency = simulate_saliency(alpha)
    alpha[20:100, 199:202] = 1
    assert estimate_matte(composite_photo(alpha), saliency)[25:80, 200].min() > 0.9


def test_estimate_matte_removes_soft_shadow():
    alpha = draw_disc()
    shadow = cv2.GaussianBlur(draw_disc(0.55, 0.62, 0.25), (0, 0), 14)
    pixels = composite_photo(alpha, backdrop=255 * (1 - 0.4 * shadow[..., None]))
    matte = estimate_matte(pixels, simulate_saliency(alpha))
    assert matte[~dilate_mask(alpha > 0, 2)].max() == 0


def test_estimate_matte_clears_gap_beside_pale_material():
    alpha = draw_disc()
    saliency = simulate_saliency(alpha)
    alpha[160:240, 110:119] = 0
    matte = estimate_matte(composite_photo(alpha, (228, 228, 228)), saliency)
    assert matte[165:235, 112:117].max() == 0


def test_estimate_matte_clears_gap_beside_specks():
    alpha = draw_disc()
    alpha[170:230, 110:120] = 0
    alpha[198:201, 100:103] = alpha[194:197, 124:127] = alpha[201:204, 129:132] = 0
    matte = estimate_matte(composite_photo(alpha), simulate_saliency(draw_disc()))
    assert matte[175:225, 112:118].max() == 0


def test_estimate_matte_clears_hole_on_graded_backdrop():
    backdrop = np.linspace((190, 180, 160), (240, 230, 210), SIDE)[:, None]
    backdrop = backdrop + np.random.default_rng(0).normal(0, 1.5, (SIDE, SIDE, 1))
    pixels = composite_photo(draw_disc() - draw_disc(0.29, 0.5, 0.025), backdrop=backdrop)
    assert estimate_matte(pixels, simulate_saliency(draw_disc()))[196:204, 112:120].max() == 0


def test_estimate_matte_keeps_white_text_near_outline():
    pixels = composite_photo(draw_disc())
    cv2.putText(pixels, "CLASSIC", (160, 118), cv2.FONT_HERSHEY_SIMPLEX, 0.7, WHITE, 2)
    assert estimate_matte(pixels, simulate_saliency(draw_disc()))[98:125, 155:250].min() == 1


def test_estimate_matte_keeps_clipped_highlight():
    highlight = np.minimum(1, 1.6 * cv2.GaussianBlur(draw_disc(0.33, 0.5, 0.035), (0, 0), 10))
    pixels = composite_photo(draw_disc(), 215 + 40 * highlight[..., None])
    assert estimate_matte(pixels, simulate_saliency(draw_disc()))[180:220, 110:150].min() == 1


def test_estimate_matte_removes_floor_shadow_that_saliency_includes():
    alpha, floor = draw_disc(y=0.45), np.zeros((SIDE, SIDE), np.float32)
    floor[285:345, 120:280] = 1
    backdrop = 255 - 16 * cv2.GaussianBlur(floor, (0, 0), 8)[..., None]
    saliency = simulate_saliency(np.maximum(alpha, floor))
    matte = estimate_matte(composite_photo(alpha, backdrop=backdrop), saliency)
    assert matte[~dilate_mask(alpha > 0, 2)].max() == 0


def test_estimate_matte_removes_dark_contact_shadow():
    alpha = draw_disc()
    shadow = cv2.GaussianBlur(draw_disc(y=0.525, radius=0.29), (0, 0), 4)
    backdrop = np.linspace((200, 190, 170), (240, 230, 210), SIDE)[:, None]
    pixels = composite_photo(alpha, (170, 170, 170), backdrop * (1 - 0.85 * shadow[..., None]))
    matte = estimate_matte(pixels, simulate_saliency(draw_disc(y=0.504, radius=0.304)))
    assert matte[~dilate_mask(alpha > 0, 2)].max() == 0


def test_plan_matte_rejects_band_of_backdrop_color_across_product():
    pixels = composite_photo(draw_disc())
    pixels[180:220] = WHITE
    assert plan_matte(pixels, simulate_saliency(draw_disc())) is None


def test_plan_matte_rejects_mesh():
    pixels = composite_photo(draw_disc())
    is_cell = np.arange(140) % 14 < 7
    pixels[130:270, 130:270][is_cell[:, None] & is_cell] = WHITE
    assert plan_matte(pixels, simulate_saliency(draw_disc())) is None


def test_plan_matte_rejects_textured_backdrop():
    backdrop = np.random.default_rng(0).integers(120, 256, (SIDE, SIDE, 3))
    pixels = composite_photo(draw_disc(), backdrop=backdrop)
    assert plan_matte(pixels, simulate_saliency(draw_disc())) is None


def test_plan_matte_rejects_product_that_fades_into_backdrop():
    color = np.linspace((100,) * 3, (380,) * 3, SIDE).clip(0, 255)
    pixels = composite_photo(draw_disc(), color)
    assert plan_matte(pixels, simulate_saliency(draw_disc())) is None


def test_plan_matte_rejects_large_ambiguous_hole():
    pixels = composite_photo(draw_disc() - draw_disc(0.5, 0.34, 0.09))
    assert plan_matte(pixels, simulate_saliency(draw_disc())) is None


def test_plan_matte_rejects_non_salient_prop():
    pixels = composite_photo(draw_disc())
    pixels[330:380, 20:120] = 120
    assert plan_matte(pixels, simulate_saliency(draw_disc())) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 600), (600, 2), (SIDE, SIDE)])
@pytest.mark.parametrize("saliency", [0, 1])
def test_plan_matte_rejects_blank_photo(shape, saliency):
    pixels = np.full((*shape, 3), 255, np.uint8)
    assert plan_matte(pixels, np.full((8, 8), saliency, np.float32)) is None


@pytest.fixture(scope="module")
def disc_plan():
    return plan_matte(composite_photo(draw_disc()), simulate_saliency(draw_disc()))


@pytest.mark.parametrize("side", [150, 1000])
def test_extract_cutout_refines_plan_at_another_resolution(disc_plan, side):
    alpha = draw_disc(side=side)
    cutout = extract_cutout(composite_photo(alpha), disc_plan)
    assert measure_edge_error(cutout[..., 3] / 255, alpha) < 0.015


def test_extract_cutout_leaves_no_backdrop_color_in_edge_pixels(disc_plan):
    cutout = extract_cutout(composite_photo(draw_disc(side=800)), disc_plan)
    on_navy = composite_photo(cutout[..., 3] / 255, cutout[..., :3], NAVY)
    assert np.abs(on_navy - np.array(NAVY)).max() < 0.1 * (255 - min(NAVY))


@pytest.mark.parametrize("shape", [(1, 1), (3, 900)])
def test_extract_cutout_accepts_degenerate_size(disc_plan, shape):
    assert extract_cutout(np.zeros((*shape, 3), np.uint8), disc_plan).shape == (*shape, 4)


@pytest.mark.parametrize("selected_count", [0, 3, 30])
def test_select_components_keeps_only_seeded_components(selected_count):
    stripes = np.tile(np.arange(80) % 2 == 0, (5, 1))
    expected = stripes & (np.arange(80) < 2 * selected_count)
    seeds = np.zeros_like(stripes)
    seeds[3, : 2 * selected_count] = True
    np.testing.assert_array_equal(select_components(stripes, seeds), expected)


@pytest.mark.parametrize("density", [0, 0.2, 0.5, 0.8, 1])
def test_encode_mask_round_trips(density):
    mask = np.random.default_rng(0).random((37, 53)) < density
    np.testing.assert_array_equal(decode_mask(encode_mask(mask)), mask)


@pytest.mark.parametrize(
    ("encoded", "message"), [(b"", "version"), (b"\x02a", "version"), (b"\x01abc", "corrupt")]
)
def test_decode_mask_rejects_invalid_data(encoded, message):
    with pytest.raises(ValueError, match=message):
        decode_mask(encoded)


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (0.5, 0.5, Edges(False, False, False, False)),
        (0.5, 0.9, Edges(False, False, False, True)),
        (0.1, 0.1, Edges(True, True, False, False)),
        (0.9, 0.5, Edges(False, False, True, False)),
    ],
)
def test_find_cut_edges_reports_edges_that_cross_product(x, y, expected):
    alpha = draw_disc(x, y)
    plan = plan_matte(composite_photo(alpha), simulate_saliency(alpha))
    assert find_cut_edges(decode_mask(plan)) == expected


def test_render_contact_shadow_is_darkest_at_contact_point():
    shadow = render_contact_shadow(np.uint8(255 * draw_disc()))
    row, column = np.unravel_index(shadow.opacity.argmax(), shadow.opacity.shape)
    assert shadow.top + row == pytest.approx(320, abs=5)
    assert shadow.left + column == pytest.approx(200, abs=15)


def test_render_contact_shadow_fades_out_inside_patch():
    opacity = render_contact_shadow(np.full((200, 300), 255, np.uint8)).opacity
    assert opacity.max() > 100
    assert opacity[[0, -1]].max() == opacity[:, [0, -1]].max() == 0


@pytest.mark.parametrize(
    ("rectangles", "expected"),
    [
        pytest.param([(0, 60, 99, 101), (60, 120, 50, 150)], True, id="cord cut by the border"),
        pytest.param(
            [(20, 26, 90, 110), (26, 90, 99, 101), (90, 150, 50, 150)], True, id="ceiling mount"
        ),
        pytest.param(
            [(20, 60, 60, 140), (60, 170, 99, 101), (170, 180, 70, 130)], False, id="floor lamp"
        ),
        pytest.param([(20, 80, 90, 110), (80, 180, 70, 130)], False, id="bottle"),
        pytest.param([(0, 180, 70, 95), (0, 180, 105, 130)], False, id="cropped legs"),
        pytest.param([], False, id="empty"),
    ],
)
def test_is_product_suspended_requires_a_cord(rectangles, expected):
    alpha = np.zeros((200, 200), np.float32)
    for top, bottom, left, right in rectangles:
        alpha[top:bottom, left:right] = 1
    assert is_product_suspended(alpha) is expected
