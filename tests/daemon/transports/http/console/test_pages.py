"""Each page's jobs in a real browser. They are in one module, so that they share the browser."""

import csv
import re
import subprocess
import zipfile

import numpy as np
from playwright.sync_api import expect

from osnnd.model import load
from tests.daemon.transports.http.console.rig import IMAGE_ORIGIN, PAGES, PNG, ROWS, around, gallery
from tests.daemon.transports.http.web import Web
from tests.support import CENTRES, FAR, PATIENCE, program, saved

MARKUP = '<img src=x onerror="alert(1)">'


def test_every_page_fits_a_phone_shows_markup_as_text_and_loads_nothing_from_elsewhere(person):
    page, addresses = person.page, []
    page.on("request", lambda request: addresses.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    person.ask("rename", **{"from": "ant", "to": MARKUP + "w" * 80})
    rows = [FAR] * 6 + around(CENTRES["ant"], 2)
    person.send(rows, MARKUP, MARKUP, metas=[{"text": MARKUP}] * 8)

    assert page.get_by_role("navigation").get_by_role("link").all_inner_texts() == PAGES
    for name in PAGES:
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        if name != "Accuracy":
            person.sees(MARKUP)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390, name
    assert all(one.startswith((f"http://{person.web.address}/", IMAGE_ORIGIN)) for one in addresses)


def test_now_shows_results_visits_and_alarms_as_they_come(person):
    page = person.page
    person.sees("All is well")

    person.send(around(CENTRES["bee"], 1), "early", "porch")
    person.send(around(CENTRES["cat"], 300), "flood", "gate", truths=["ant"] * 300)
    person.send(around(CENTRES["cat"], 2), "frame", tracks=["walk"] * 2, ends=[False, True])

    person.sees("saw early0")
    expect(page.locator("#visits")).to_contain_text("door · walk · 2 frames")
    expect(page.locator("#results img").first).to_have_js_property("naturalWidth", 1)
    person.sees("Known classes are being missed")
    person.sees("look for misfiled rows")
    person.web.daemon.sender().send("attic", x=[1, 2, 3])
    person.sees("Input from attic was refused")
    page.get_by_role("link", name="porch").click()
    person.sees("What porch is sending")
    expect(page.locator("#results li")).to_have_count(1)


def test_a_group_is_enrolled_as_the_members_that_were_seen_and_left_ticked(person):
    person.visit("/strangers")
    person.sees("No strangers here")
    seen = person.send([FAR] * 8, "seen")
    person.send([[-400, -400]] * 6, "other")
    person.visit("/strangers")
    first, second = person.page.get_by_role("region").all()
    person.send([FAR] * 4, "late")
    assert person.ask("groups")["groups"][0]["size"] == 12

    person.fill("Name", "half typed", second)
    first.get_by_label("saw seen3").uncheck()
    person.fill("Name", "dana", first)
    person.click("Enrol", first)

    person.is_told("Added 7 rows to the new class dana")
    rows = person.ask("rows", **{"class": "dana"})["rows"]
    assert {row["id"] for row in rows} == set(seen) - {"seen3"}
    expect(person.page.get_by_label("Name", exact=True)).to_have_value("half typed")
    person.click("Undo")
    person.is_told("Undone")
    assert "dana" not in person.sizes()

    person.accepts = False
    person.click("Dismiss")
    assert person.ask("groups")["count"] == 1
    person.accepts = True
    person.click("Dismiss")
    person.sees("No strangers here")


def test_the_second_person_to_name_a_group_is_refused_and_keeps_what_they_typed(person):
    person.send([FAR] * 6, "x")
    person.visit("/strangers")
    person.ask("enroll", **{"class": "dana"}, group=person.ask("groups")["groups"][0]["group"])

    person.fill("Name", "erin")
    person.click("Enrol")

    person.sees("someone else has named or dismissed it")
    expect(person.page.get_by_label("Name", exact=True)).to_have_value("erin")
    assert "erin" not in person.sizes()


def test_a_conflict_is_shown_with_its_rows_and_can_be_settled(person):
    person.send([FAR] * 8, "twin")
    metas = [{"text": "old dana"}] * 10
    person.ask("enroll", **{"class": "dana"}, x=around(FAR, 10, seed=5), metas=metas)
    person.visit("/strangers")

    person.fill("Name", "erin")
    person.click("Enrol")

    refusal = person.page.get_by_role("alert").filter(has_text="would harm dana")
    expect(refusal).to_contain_text("old dana")
    expect(refusal).to_contain_text("saw twin")
    person.click("Add them to dana instead")
    person.is_told("Added 8 rows to dana")


def test_results_are_reviewed_by_keyboard_and_a_slip_is_undone(person):
    keys, before = person.page.keyboard, person.ask("status")["feedback"]
    person.send(around(CENTRES["bee"], 5), "r", "desk")
    person.visit("/review")
    person.sees("Is this bee?")
    person.sees("old bee")
    first = person.page.locator("[name=id]").first.input_value()

    keys.press("u")
    person.is_told(f"Marked {first} as unknown")
    keys.press("z")
    person.is_told("Took back")
    person.sees(f"saw {first}")
    assert person.ask("status")["feedback"]["pending"] == before["pending"] + 5
    keys.press("Enter")
    person.is_told(f"Marked {first} as bee")
    keys.press("c")
    keys.type("cat\n")
    person.is_told("as cat")
    keys.press("s")
    person.is_told("Skipped")
    keys.press("c")
    keys.type("cta\n")
    person.is_told("No class has that name")
    keys.press("y")
    person.sees("Nothing to review")
    after = person.ask("status")["feedback"]
    assert (after["pending"], after["corrected"]) == (before["pending"] + 1, before["corrected"])


def test_classes_are_searched_and_their_rows_moved_and_removed(person):
    page = person.page
    person.visit("/classes")
    person.fill("Search classes", "EE")
    expect(page.locator("#class-list li")).to_have_count(1)
    page.get_by_role("link", name="bee").click()

    page.get_by_label("row 12").check()
    page.get_by_label("row 13").check()
    person.fill("Move the ticked rows to", "cat")
    person.click("Move")
    person.is_told("Moved 2 rows to cat")
    page.get_by_label("row 14").check()
    person.click("Remove")
    person.is_told("Removed 1 row")
    assert person.sizes() == {"ant": ROWS, "bee": ROWS - 3, "cat": ROWS + 2}

    person.ask("threshold", value=0.5)
    person.click("Undo")
    person.sees("would undo something else")
    assert person.ask("status")["threshold"] == 0.5

    person.web.daemon.reload(gallery("ant bee dog"), discard_edits=True)
    page.get_by_label("row 15").check()
    person.click("Remove")
    person.sees("Another model serves by now")


def test_a_class_is_renamed_merged_and_erased(person):
    person.send(around(CENTRES["cat"], 1), "private", "hall")
    person.visit("/classes/rows?name=bee")
    person.fill("New name", "ant")
    person.click("Rename")
    expect(person.page.locator(".refusal")).to_contain_text("ant")
    expect(person.page.get_by_label("New name")).to_have_value("ant")

    person.fill("New name", "slip")
    person.click("Rename")
    person.click("Undo")
    person.page.get_by_role("link", name="bee").click()
    person.fill("New name", "wasp & co/1")
    person.click("Rename")
    expect(person.page.get_by_role("heading", level=1)).to_have_text("wasp & co/1")
    person.fill("Merge into", "cat")
    person.click("Merge")
    person.sees(f"A class of {2 * ROWS} rows")
    person.click("Erase this class")

    person.is_told("Erased the class")
    assert "cannot be undone" in person.questions[0]
    assert person.sizes() == {"ant": ROWS}
    person.visit("/")
    assert "private" not in person.page.content()


def test_the_audit_is_acted_on(person):
    person.web.daemon.reload(gallery("ant bee dog", misfiled=1))
    person.visit("/classes")
    person.page.get_by_role("link", name="Audit the rows").click()
    person.page.get_by_role("link", name="ant", exact=True).click()
    person.sees(f"A class of {ROWS - 1} rows")
    person.page.go_back()
    person.click("Move to ant")
    person.sees("Nothing looks wrong")
    assert set(person.sizes().values()) == {ROWS}


def test_a_class_is_enrolled_from_a_file_within_the_limit(person, folder):
    person.visit("/classes")
    person.fill("Class name", "dog")
    for name, rows, told in (
        ("large.csv", around(CENTRES["dog"], 2_100), "over the limit of 100,000 bytes"),
        ("wide.csv", np.ones((3, 5)), "features but the model takes 2"),
        ("dog.csv", around(CENTRES["dog"], 5), "Added 5 rows to the new class dog"),
    ):
        np.savetxt(folder / name, rows, delimiter=",")
        person.page.get_by_label("File of vectors").set_input_files(folder / name)
        person.click("Enrol")
        person.sees(told)
    assert person.sizes()["dog"] == 5


def test_history_is_searched_paged_and_downloaded(person):
    page = person.page
    person.send(around(CENTRES["bee"], 510) + around(CENTRES["cat"], 2), "=h", "yard")
    person.visit("/history")
    person.fill("Source", "yard")
    person.fill("Class", "bee")
    person.fill("Since", "7")
    person.click("Search")
    person.sees("is not a time")

    person.fill("Since", "2020-01-01")
    person.click("Search")
    person.sees("saw =h509")
    page.get_by_role("link", name="Next page").click()
    person.sees("saw =h459")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()

    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert (len(rows), {row["label"] for row in rows}) == (510, {"bee"})
    assert not rows[0]["id"].startswith("=")


def test_a_single_visit_is_named_in_the_history(person, site):
    x, sender = around([-300, 500], 5), site.daemon.sender()
    sender.send("gate", x=x, ids=[*range(5)], track=1, end=True)
    site.daemon.status_when(lambda _: site.daemon.ask("journal", source="gate")["entries"])
    person.visit("/history?source=gate")
    person.page.get_by_text("Name this visit").click()
    person.fill("Name", "courier")
    person.click("Enrol")

    person.sees("Added 4 rows to courier.")
    assert site.daemon.ask("journal", source="gate")["entries"][0]["label"] == "courier"


def test_a_visit_with_the_wrong_name_is_corrected_in_the_history(person, site):
    sender = site.daemon.sender()
    sender.send("yard", x=around(CENTRES["bee"], 1), ids=[0], track=1, end=True)
    site.daemon.status_when(lambda _: site.daemon.ask("journal", source="yard")["entries"])
    rows = site.daemon.ask("rows", **{"class": "bee"})["rows"]
    site.daemon.ask("remove", row_ids=[row["row_id"] for row in rows])
    person.visit("/history?source=yard")
    person.page.get_by_text("This is someone else").click()
    person.fill("Name", "courier")
    person.click("Enrol")

    person.sees("Added 1 row to courier.")
    assert site.daemon.ask("journal", source="yard")["entries"][0]["label"] == "courier"


def test_a_threshold_is_tried_before_it_is_applied(person):
    person.send([[3.5, 0.0]] * 4, "t", truths=["ant"] * 4)
    person.visit("/accuracy")
    expect(person.page.locator(".chart canvas")).to_have_count(3)
    person.sees("51% to 100%, from 4 truths")

    person.page.get_by_role("slider").fill("0.2")
    row = person.page.get_by_role("row", name="Unknown, of the latest 4")
    expect(row.get_by_role("cell")).to_have_text(["0", "4"])
    assert person.ask("status")["threshold"] == 0.7

    person.click("Apply")
    person.is_told("The threshold is now 0.2")
    expect(person.page.locator(".chart canvas")).to_have_count(3)
    expect(person.page.locator("details")).to_contain_text("Set the threshold")


def test_a_model_is_shadowed_promoted_rolled_back_and_downloaded(person, folder):
    page, new = person.page, gallery("ant bee dog")
    edited = person.ask("threshold", value=0.6)["model"]
    person.visit("/models")
    page.get_by_label("Model file").set_input_files(saved(new, folder))
    person.click("Upload as shadow")
    person.is_told("now runs as the shadow")
    person.send(around(CENTRES["ant"], 3) + around(CENTRES["cat"], 1), "m")
    person.sees("agreed on 3 of 4")

    person.click("Promote")
    person.click("Discard the edits and go on")
    person.is_told(f"Model {new.id} is serving")
    person.click("Roll back")
    person.is_told(f"Model {edited} is serving again")

    files = []
    for name in ("Download an export", "Download a backup"):
        with page.expect_download() as download:
            person.click(name)
        files.append(download.value.path())
    assert load(files[0]).id == edited
    assert zipfile.ZipFile(files[1]).testzip() is None
    person.web.daemon.status_when(lambda status: not status["unsaved_edits"])


def test_a_page_says_when_the_daemon_is_away_and_hides_all_once_the_login_has_ended(
    person, new_person, new_daemon
):
    daemon = new_daemon(gallery())
    other = new_person(Web(daemon))
    other.log_in()
    other.send([FAR], "secret", metas=[{"image": PNG, "text": "a secret"}])
    other.sees("a secret")

    assert daemon.stop() == 0
    other.sees("Not connected")
    expect(other.page.get_by_text("All is well")).to_be_hidden()
    Web(daemon, http__listen=other.web.address)
    other.sees("Your login has ended")
    assert "a secret" not in other.page.content()

    person.visit("/classes")  # the login to the first daemon is another
    person.click("Log out")
    person.sees("osnnctl console")
    expect(person.page.get_by_role("navigation")).to_have_count(0)


def test_the_demo_prints_a_link_to_a_console_that_learns(new_person, site, folder):
    person = new_person(site)
    command = [program("osnnd"), "demo", "--console"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line.strip() for line in demo.stdout if "/login" in line)
            person.page.set_content(f'<a href="{url}">From another site</a>')
            person.page.get_by_role("link").click()
            expect(person.page.locator("#visits img").first).to_have_js_property("naturalWidth", 96)
            person.page.get_by_role("link", name="Accuracy").click()
            person.click("Learn now")
            expect(person.page.get_by_text(re.compile(r"Measured on the same \d+"))).to_be_visible()
            person.click("Pause")
            person.is_told("Learning is paused")
        finally:
            demo.terminate()
        assert demo.wait(PATIENCE) == 0
    assert not list(folder.glob("osnnd-demo-*"))
