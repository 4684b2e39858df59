"""What depends on the browser, again in Firefox: layout, direction, the charts, keys and forms.

Playwright drives only its own build of Firefox, so these tests use Selenium.
"""

import secrets
import shutil

import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support import needs_program
from tests.support.collector import running_collector
from tests.support.page import (
    CASE,
    FRESH,
    LEFT_EDGES,
    RIGHT_TO_LEFT,
    SHADED_RUNS,
    VIEWS,
    add_nights_with_an_outage,
    ticket,
)

pytestmark = [pytest.mark.slow, needs_program("firefox-esr"), needs_program("geckodriver")]
OFFLINE = {
    "app.normandy.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
}
PHONE_WIDTH = 375


@pytest.fixture(scope="module")
def firefox():
    options = FirefoxOptions()
    options.binary_location, options.enable_bidi = shutil.which("firefox-esr"), True
    options.add_argument("--headless")
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    # Given the driver's path, Selenium neither downloads one nor reports its use.
    with Firefox(options, FirefoxService(shutil.which("geckodriver"))) as firefox:
        firefox.implicitly_wait(30)
        yield firefox


@pytest.fixture(autouse=True)
def no_script_errors(firefox):
    errors = []
    handler = firefox.script.add_javascript_error_handler(lambda error: errors.append(error.text))
    set_width(firefox, 1366)
    yield
    firefox.script.remove_javascript_error_handler(handler)
    assert errors == []


def set_width(firefox, width):
    firefox.browsing_context.set_viewport(firefox.current_window_handle, {"width": width, "height": 700})


def find(firefox, selector):
    return firefox.find_element(By.CSS_SELECTOR, selector)


def wait_for(firefox, selector, words):
    waiting = WebDriverWait(firefox, 30, 0.05, [StaleElementReferenceException])
    waiting.until(lambda _: words in find(firefox, selector).text)


def test_every_view_keeps_hostile_text_as_text_and_fits_a_phone(firefox, collector):
    set_width(firefox, PHONE_WIDTH)
    for address in VIEWS:
        firefox.get(collector.url + address)
        main = find(firefox, "main:not(:has([aria-busy=true]))")
        assert "</pre></title></textarea>" in main.get_property("textContent"), address
        assert firefox.execute_script("return window.owned") is None
        assert firefox.execute_script("return document.documentElement.scrollWidth") <= PHONE_WIDTH, address


def test_an_outage_is_marked_on_the_chart(firefox, collector, project):
    add_nights_with_an_outage(project)
    firefox.get(f"{collector.url}/?suite=outage")
    find(firefox, "#history canvas")
    assert firefox.execute_script(f"return ({SHADED_RUNS})()") == [False, True, False, False, True]


@pytest.mark.parametrize("words", RIGHT_TO_LEFT.values(), ids=RIGHT_TO_LEFT)
def test_text_with_an_order_id_in_it_reads_from_right_to_left(firefox, collector, words):
    collector.send(ticket(trace_id := secrets.token_hex(16), " ".join(words), "billing"))
    firefox.get(f"{collector.url}/traces/{trace_id}")
    places = firefox.execute_script(f"return ({LEFT_EDGES})(...arguments)", find(firefox, "pre.value"), words)
    assert places == sorted(places, reverse=True)


def test_keys_search_walk_a_trace_and_run_a_query(firefox, collector):
    firefox.get(f"{collector.url}/traces")
    find(firefox, "body").send_keys("/")
    firefox.switch_to.active_element.send_keys("outage Write", Keys.ENTER)
    find(firefox, f"table:not(:has(tbody tr + tr)) a[href='/traces/{FRESH}']").click()
    find(firefox, "[data-span][aria-current]").send_keys(Keys.ARROW_DOWN)
    wait_for(firefox, "#span", "What the model was given")

    firefox.get(f"{collector.url}/sql")
    find(firefox, "textarea").send_keys("SELECT 12345678901.25::DOUBLE", Keys.CONTROL, Keys.ENTER)
    wait_for(firefox, ".result td", "12345678901.25")


def test_a_trial_is_accepted(firefox, collector, project):
    firefox.get(f"{collector.url}{CASE}/accept")
    find(firefox, "button.primary").click()
    wait_for(firefox, "[role=status]", "now accepts this trial")
    assert '"variants"' in (project.goldens_folder / "case-0.json").read_text()


def test_enter_in_the_token_field_promotes_and_a_wrong_token_is_told(firefox, project):
    tokens = {"TRACEKIT_READ_TOKEN": "r" * 32, "TRACEKIT_WRITE_TOKEN": "w" * 32}
    with running_collector(project.root, env=tokens) as guarded:
        firefox.get(guarded.url.replace("://", f"://reader:{'r' * 32}@"))
        firefox.get(f"{guarded.url}/traces/{FRESH}/promote?case=guarded")
        find(firefox, "button.primary").click()
        (field := find(firefox, "[type=password]")).send_keys("wrong", Keys.ENTER)
        wait_for(firefox, "[role=alert]", "That is not the write token")
        field.clear()
        field.send_keys("w" * 32, Keys.ENTER)
        wait_for(firefox, "[role=status]", "Saved")
    assert (project.goldens_folder / "guarded.json").exists()
