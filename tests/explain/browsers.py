"""Chromium and Firefox, through WebDriver. Chromium shows the light colours, and Firefox the dark ones."""

import os
import shutil
from pathlib import Path

from selenium import webdriver

_QUIET = ("background-networking", "component-update", "sync", "gpu", "quic")


def _found(*names):
    """On the path, or where `.ci/browsers` puts it."""
    path = os.pathsep.join([*os.get_exec_path(), str(Path(__file__).parents[2] / ".browsers" / "bin")])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def programs(name):
    """A browser's own and its driver's, each None if it is absent."""
    if name == "chromium":
        return _found("chromium", "chromium-browser", "google-chrome"), _found("chromedriver")
    return _found("firefox-esr", "firefox"), _found("geckodriver")


def start(name):
    """Given both programs, Selenium downloads nothing."""
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    (options.binary_location, driver), options.enable_bidi = programs(name), True
    options.add_argument("--headless")
    if name == "firefox":
        options.set_preference("layout.css.prefers-color-scheme.content-override", 0)
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    # Chromium does not start as root with its sandbox.
    for flag in [f"--disable-{part}" for part in _QUIET] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def resize(browser, width, height=640):
    """No window is as narrow as a phone, but a viewport can be."""
    viewport = {"width": width, "height": height}
    browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=viewport)
