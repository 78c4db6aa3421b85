"""report.html in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from cudamatrix.report.files import write_reports
from cudamatrix.report.overview import Overview
from cudamatrix.report.rerun import rerun_command
from cudamatrix.results.diff import diff
from report.runs import cell, compiles_of, extension_run, reference_run, run_of, unruly_run, wheel_run

pytestmark = pytest.mark.extra


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    assert program, "These tests need Chromium on PATH: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path, monkeypatch):
    """Opens the report of some results. The test fails if the page throws, or asks for any other file."""
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    page, faults, url = browser.new_page(), [], (tmp_path / "report.html").as_uri()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request))

    def open_report(results, changes=None):
        write_reports(Overview(results, tmp_path, changes))
        page.goto(url)
        return page

    yield open_report
    page.close()
    assert not faults


def test_filters_narrow_the_grid_and_survive_a_reload(show):
    page = show(reference_run())
    expect(page.locator("h1")).to_have_text("All as expected")
    expect(page.locator(".grid a")).to_have_count(644)
    page.select_option("[name=toolkit]", "conda-12.8")
    page.select_option("[name=build]", "cuda-home")
    page.reload()
    expect(page.locator(".grid a")).to_have_count(4)
    expect(page.locator(".grid a.PASS")).to_have_count(2)
    page.get_by_text("Clear filters").click()
    expect(page.locator(".grid a")).to_have_count(644)


def test_a_pattern_leads_to_its_cells(show):
    page = show(reference_run())
    page.locator(".patterns li", has_text="on every runfile with CMake 3.23.3").get_by_role("link").click()
    expect(page.locator("#shown")).to_contain_text("16 of 644")
    expect(page.locator(".grid a.EXPECTED_FAIL")).to_have_count(16)


def test_the_keyboard_reaches_a_cell_and_the_cell_has_a_link(show, tmp_path):
    results = reference_run(profile="night ly")
    (wanted,) = (each for each in results.cells if each.id == "cuda-home/debian-12/package-13.0/-/cuda-home")
    (tmp_path / "logs").mkdir()
    (tmp_path / wanted.log).write_text("the whole log")
    page = show(results)
    page.focus("[name=cause]")
    for key in ["Tab", *["ArrowDown"] * 2, *["ArrowRight"] * 6, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("dialog h2")).to_have_text(wanted.id)
    link = page.url
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator(":focus")).to_have_attribute("href", f"#cell={wanted.id}")
    page.goto("about:blank")
    page.goto(link)
    for text in (wanted.found["nvcc"].realpath, "the whole log", rerun_command(wanted, results.run)):
        expect(page.locator("dialog")).to_contain_text(text)


def test_optional_axes_have_filters_rows_and_a_rerun_command(show):
    results = extension_run()
    page = show(results)
    expect(page.locator("h1 .WITHOUT_CUDA")).to_have_count(1)
    expect(page.locator(".grid a.WITHOUT_CUDA")).to_have_count(160)
    page.locator(".patterns li", has_text="with PyTorch 2.8.0").get_by_role("link").click()
    page.select_option("[name='axis.status']", "release")
    page.select_option("[name=python]", "3.13")
    expect(page.locator(".grid a")).to_have_count(8)
    page.locator(".grid a.EXPECTED_FAIL").first.click()
    opened = {each.id: each for each in results.cells}[page.inner_text("dialog h2")]
    for text in (rerun_command(opened, results.run), "Python 3.13.9", "PyTorch 2.8.0", "simulated"):
        expect(page.locator("dialog")).to_contain_text(text)


def test_a_cell_shows_what_was_loaded_beside_what_was_found(show):
    page = show(wheel_run())
    expect(page.locator("#loaded")).to_contain_text("libcudart.so.12.4.127")
    page.select_option("[name=warning]", "runpath-into-toolkit")
    page.locator(".grid a").click()
    expect(page.get_by_role("table", name="found")).to_contain_text("/usr/local/cuda-12.8/bin/nvcc")
    expect(page.get_by_role("table", name="loaded")).to_contain_text("ldconfig")
    expect(page.locator(".binary")).to_contain_text("sm_80, compute_80")
    expect(page.locator(".binary")).to_contain_text("It cannot run on")
    page.keyboard.press("Escape")
    page.get_by_text("Clear filters").click()
    page.locator(".grid a.FAIL").click()
    expect(page.locator("dialog")).to_contain_text("could not load libcudart.so.12; searched /lib, /usr/lib")


def test_the_page_says_where_a_wheel_will_load(show):
    page = show(wheel_run())
    expect(page.locator("#systems")).to_contain_text("That rules out RHEL 8")
    expect(page.locator("#costs")).to_have_count(0)
    page.locator(".grid a").first.click()
    expect(page.locator(".binary")).to_contain_text("Symbol versions: glibc 2.34")


def test_the_slowest_and_largest_files_are_charted_to_scale(show):
    page = show(run_of(cell(compiles=compiles_of(4000, 3000, 1000))))
    expect(page.locator("#costs")).to_contain_text("MAX_JOBS that fits is 1 for 8 GB")
    for title, amounts in (("Slowest files", "6.7 min"), ("Largest files", "4.0 GB")):
        chart = page.get_by_role("table", name=title)
        expect(chart.locator("tr").first).to_have_text(f"csrc/k0.cu{amounts}")
        first, _, last = (bar.bounding_box()["width"] for bar in chart.locator("td > .bar").all())
        assert first == pytest.approx(4 * last, rel=0.02)
    page.locator("#costs a").first.click()
    expect(page.locator("dialog .chart")).to_have_count(2)


def test_what_changed_comes_first(show):
    old = reference_run()
    broken = [each.id for each in old.cells if (each.build, each.toolkit) == ("robust", "wheel-13.0")]
    new = run_of(*(cell(each.id, "fail") if each.id in broken else each for each in old.cells))
    page = show(new, diff(old, new))
    expect(page.locator("h1")).to_have_text("4 regressions")
    expect(page.locator("main > section:first-child a")).to_have_text(broken)
    expect(page.locator("#problems summary")).to_contain_text("robust fails for users with CUDA 13.0 from")
    expect(page.locator("#problems .steps")).to_contain_text(f"cudamatrix why {broken[0]}")


def test_a_cells_text_stays_text(show, tmp_path):
    results = unruly_run(tmp_path)
    page = show(results, diff(run_of(cell()), results))
    page.locator(".grid a.FAIL").click()
    expect(page.locator(".log")).to_contain_text("</script><!--<img src=x id=own>")
    expect(page.locator("img, i, u")).to_have_count(0)


def test_every_status_has_its_own_sign_in_light_and_dark(show):
    outcomes = [
        ("pass", True),
        ("pass", False),
        ("fail", True),
        ("fail", False),
        ("error", False),
        ("skip", True),
    ]
    page = show(
        run_of(*(cell(f"a/p/t/-/{name}{usual}", name, as_expected=usual) for name, usual in outcomes))
    )
    signs = page.locator(".grid a").evaluate_all(
        "all => all.map(a => getComputedStyle(a, '::before').content)"
    )
    assert len(set(signs)) == len(outcomes)
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")


def test_ten_thousand_cells_are_drawn_a_part_at_a_time(show):
    page = show(reference_run([f"platform-{number}" for number in range(16)]))
    expect(page.locator("#shown")).to_contain_text("10,304 of 10,304")
    assert page.locator(".grid a").count() < 5000
    page.locator("#grids button").first.click()
    assert page.locator(".grid").first.locator("a").count() > page.locator(".grid").last.locator("a").count()
    page.select_option("[name=platform]", "platform-15")
    expect(page.locator(".grid a")).to_have_count(644)


def test_an_empty_shard_has_a_report(show):
    expect(show(run_of()).locator("h1")).to_have_text("No cells")
