"""The console lists and changes tasks, in a real browser and against a real server."""

import re

import pytest
from playwright.sync_api import expect

from auricle.client.client import Client
from tests.browser import browser, loudest_x, page  # noqa: F401
from tests.makers import BEEPS, HIGH, LOW, noise, random_task, scene, wav
from tests.server.console.steps import button, file, open_task
from tests.servers import TOKEN, Server, wait_until

# ruff: noqa: F811

AUDIO = wav(scene(8, (BEEPS[LOW], 2, 2.5), (BEEPS[HIGH], 5, 5.5)))
PHONE = {"width": 360, "height": 640}


@pytest.fixture
def versions(client, backbone):
    """Publishes a version of a task for each set of labels."""

    def publish(task, *label_sets):
        for seed, labels in enumerate(label_sets):
            client.publish(random_task(backbone, task, seed, labels).to_bytes())
        return task

    return publish


def listed(page, task):
    return page.locator(f"#tasks button[value='{task}']")


def test_a_write_that_fails_says_why_and_can_be_tried_again(page, server, client, versions):
    open_task(page, server, task := versions("console.retry", "ab", "ab"), TOKEN)
    page.route("**/live?*", lambda route: route.abort(), times=1)
    button(page, "Roll back").click()
    expect(page.locator("#notice")).to_contain_text("The server does not answer")
    button(page, "Try again").click()
    expect(page.locator("#notice")).to_have_text(f"{task} version 1 is live.")
    assert client.task(task).version == 1


def test_try_again_writes_to_the_task_that_it_failed_on(page, server, client, versions):
    failed, other = (versions(f"console.again-{name}", "ab", "ab") for name in "ab")
    open_task(page, server, failed, TOKEN)
    page.route("**/live?*", lambda route: route.abort(), times=1)
    button(page, "Roll back").click()
    expect(button(page, "Try again")).to_be_visible()
    page.get_by_label("Find a task").fill(other)
    listed(page, other).click()
    expect(page.locator("#task-name")).to_have_text(other)
    button(page, "Try again").click()
    expect(page.locator("#notice")).to_contain_text("is live")
    assert [client.task(task).version for task in (failed, other)] == [1, 2]


def test_the_first_click_after_typing_the_token_publishes(page, server, backbone, versions):
    open_task(page, server, task := versions("console.publish", "abc"))
    second = random_task(backbone, task, 1, evidence={"metrics": {"accuracy": 0.875}})
    page.get_by_label("Task file").set_input_files(file("t.safetensors", second.to_bytes()))
    button(page, "Publish").click()
    expect(page.locator("#notice")).to_contain_text("token")

    page.get_by_label("Token or key").press_sequentially(TOKEN)
    button(page, "Publish").click(delay=400)
    expect(page.locator("#notice")).to_have_text(f"{task} version 2 is live.")
    expect(page.locator("#versions tr").first).to_contain_text("87.5%")


def test_the_first_click_after_typing_the_token_rolls_back(page, server, versions):
    open_task(page, server, task := versions("console.typed", "ab", "ab"))
    page.get_by_label("Token or key").press_sequentially(TOKEN)
    button(page, "Roll back").click(delay=400)  # the list is refreshed meanwhile
    expect(page.locator("#notice")).to_have_text(f"{task} version 1 is live.")


def test_a_double_click_rolls_back_once_and_moves_nothing(page, server, client, versions):
    open_task(page, server, task := versions("console.twice", "ab", "ab"), TOKEN)
    table, revision = page.locator("#versions").bounding_box(), client.task(task).revision
    button(page, "Roll back").hover()
    for count in 1, 2:  # so slowly that the first is answered before the second
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#notice")).to_have_text(f"{task} version 1 is live.")
    assert page.locator("#versions").bounding_box() == table
    assert (client.task(task).version, client.task(task).revision) == (1, revision + 1)


def test_a_canary_shows_its_share_and_agreement_and_can_stop_or_finish(
    page, server, client, versions
):
    task = versions("console.canary", "ab", "ab")
    client.make_live(task, 1)
    client.start_rollout(task, 2, "canary", 0.75)
    wait_until(lambda: client.classify(wav(noise()), task).version == 2)
    wait_until(lambda: client.task(task).rollout.agreement.compared)
    open_task(page, server, task, TOKEN)
    expect(page.locator("#share")).to_have_text("Version 2 is a canary on 75.0% of requests.")
    agreement = client.task(task).rollout.agreement
    expect(page.locator("#agreement")).to_contain_text(f"{agreement.agreed} of 1 request")

    button(page, "Stop the canary").click()
    expect(page.locator("#rollout")).to_be_hidden()
    assert (client.task(task).version, client.task(task).rollout) == (1, None)

    client.start_rollout(task, 2, "canary", 0.1)
    button(page, "Finish: make v2 live").click()
    expect(page.locator("#states")).to_have_text("v2 live")
    assert (client.task(task).version, client.task(task).rollout) == (2, None)


def test_the_page_follows_a_roll_back_and_a_deletion_made_elsewhere(page, server, client, versions):
    open_task(page, server, task := versions("console.followed", "ab", "ab"))
    page.get_by_label("Find a task").fill(task)
    expect(listed(page, task)).to_contain_text("v2")
    client.make_live(task, 1)
    expect(listed(page, task)).to_contain_text("v1")
    expect(page.locator("#versions tr:has(.live) td").first).to_have_text("v1", timeout=1000)

    client.delete(task)
    expect(page.locator("#about")).to_contain_text("deleted")
    expect(listed(page, task)).to_have_count(0, timeout=1000)
    expect(page.locator("#detail")).to_be_hidden(timeout=1000)


def test_other_labels_go_live_only_after_a_warning(page, server, client, backbone, versions):
    open_task(page, server, task := versions("console.labels", ["a", LOW], "ab"), TOKEN)
    dialog = page.get_by_role("dialog")
    button(page, "Roll back").dblclick()
    expect(dialog).to_contain_text(f"Removed: b\nAdded: {LOW}")
    button(dialog, "Cancel").click()
    expect(dialog).to_have_count(0)
    assert client.task(task).version == 2

    button(page, "Roll back").click()
    button(dialog, "Make it live").click()
    expect(page.locator("#states")).to_have_text("v1 live")

    third = random_task(backbone, task, labels="ac").to_bytes()
    page.get_by_label("Task file").set_input_files(file("t.safetensors", third))
    button(page, "Publish").click()
    expect(dialog).to_contain_text("Added: c")
    assert len(client.task(task).versions) == 2


def test_search_finds_any_part_of_an_id_and_says_when_there_is_none(page, server, versions):
    tasks = {"14077": versions("fleet.task-14077", "ab"), "Sump": versions("acme.sump", "ab")}
    page.goto(server.url)
    for text, task in tasks.items():
        page.get_by_label("Find a task").fill(text)
        expect(page.locator("#tasks button")).to_have_text([re.compile(task)])
    page.get_by_label("Find a task").fill("nothing&such")
    expect(page.locator("#task-note")).to_have_text("No task's ID has “nothing&such” in it.")


def test_tasks_go_with_their_key(page, backbone, tmp_path):
    with Server(tmp_path, "--backbone", backbone.folder, "--require-keys") as keyed:
        admin, keys = Client(keyed.url, token=TOKEN), {}
        for name in "acme", "zeta":
            admin.publish(random_task(backbone, f"{name}.pump").to_bytes())
            keys[name] = admin.add_key(name, name, ["classify"]).key
        page.goto(keyed.url)
        expect(page.locator("#task-note")).to_contain_text("Enter a token or key")
        page.get_by_label("Token or key").fill(keys["acme"])
        expect(page.locator("#task-name")).to_have_text("acme.pump")
        page.set_input_files("#audio", file("a.wav", AUDIO))
        expect(page.locator("#results")).to_be_visible()

        page.get_by_label("Token or key").fill(keys["zeta"])
        expect(page.locator("#task-name")).to_have_text("zeta.pump")
        assert "acme" not in page.content() + page.url
        page.get_by_label("Token or key").clear()
        expect(page.locator("#tasks button")).to_have_count(0)
        expect(page.locator("#results")).to_be_hidden()
        assert "zeta" not in page.content()


def test_a_reload_keeps_the_task_and_a_phone_shows_which_version_is_live(page, server, versions):
    versions("console.a", "ab")
    task = versions(f"console.{'long-' * 10}name", "ab", "ab")
    page.set_viewport_size(PHONE)
    open_task(page, server, "console.a")
    page.get_by_label("Find a task").fill("long-name")
    listed(page, task).click()
    expect(page.locator("#task-name")).to_have_text(task)
    page.reload()
    expect(page.locator("#task-name")).to_have_text(task)
    expect(page.locator("#states .live")).to_be_in_viewport(ratio=1)

    page.set_input_files("#audio", file(f"{'night' * 20}.wav", AUDIO))
    expect(page.locator("#results")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for part in page.locator("#versions .live"), button(page, "Roll back"):
        box = part.bounding_box()
        assert box["x"] + box["width"] < PHONE["width"]


def test_the_api_page_lists_the_routes_with_no_internet(page, server):
    page.goto(server.url)
    page.goto(page.get_by_role("link", name="API").evaluate("link => link.href"))
    expect(page.locator("[data-path='/detect']")).to_be_visible()
