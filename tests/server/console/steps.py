"""What the console's tests do in the page."""

from playwright.sync_api import expect


def open_task(page, server, task, token=""):
    page.goto(f"{server.url}/#{task}")
    expect(page.locator("#task-name")).to_have_text(task)
    page.get_by_label("Token or key").fill(token)


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
