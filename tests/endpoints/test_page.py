import pytest
from playwright.sync_api import expect

from branchmark.actions import endpoints as actions
from tests.support.dashboard import open_page, settle

KEY = "sk-Planted-0123456789abcdefgh"


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


@pytest.mark.slow
def test_an_endpoint_is_added_tested_edited_and_deleted_in_the_browser(page, dashboard, endpoint, actor):
    def click(name):
        page.get_by_role("button", name=name).last.click()
        settle(page)

    def fill(label, text):
        page.get_by_label(label, exact=True).fill(text)

    endpoint.answer = lambda _: f"Hello ![x](http://127.0.0.1/x.png) {KEY}"
    open_page(page, dashboard, "endpoints")
    click("New endpoint")
    fill("URL", endpoint.url)
    fill("API key", KEY)
    fill("Model", "small")
    click("Test connection")
    expect(page.get_by_text("Connected.")).to_be_visible()
    expect(page.get_by_text("Hello ![x](http://127.0.0.1/x.png) [secret]").first).to_be_visible()
    click("Save endpoint")
    expect(page.get_by_text("Key stored")).to_be_visible()
    assert [(each.project, each.name) for each in actions.list_endpoints(actor)] == [("My project", "small")]

    click("Edit or test")
    click("Test connection")
    expect(page.get_by_text("Connected.")).to_be_visible()
    assert endpoint.headers[1]["Authorization"] == f"Bearer {KEY}" and "Planted" not in page.content()
    fill("URL", "http://localhost:1/v1")
    click("Save endpoint")
    expect(page.get_by_text("Enter the key again")).to_be_visible()

    click("Delete endpoint")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No endpoints yet.")).to_be_visible()
    assert not actions.list_endpoints(actor) and "Planted" not in dashboard.log


def test_the_form_gives_back_every_setting_that_it_was_opened_with(app, actor):
    config = {
        "url": "https://app.example/chat",
        "preset": "http",
        "method": "PUT",
        "model": "m",
        "headers": {"X-Time": "12:30"},
        "body": {"q": "{{ input }}", "n": None},
        "response": {"output": "$.a", "context": "$.b", "conversation_id": "$.c"},
        "answer_statuses": [400, 422],
        "auth": "oauth",
        "oauth": {"token_url": "https://login.example/t", "client_id": "c", "scope": "s", "basic": True},
        "proxy": "http://proxy.example:3128",
        "timeout": 0.5,
        "retries": 0,
        "requests_per_minute": 90,
        "tokens_per_minute": 2_000_000,
        "max_concurrency": 4,
        "input_price": 0.075,
        "output_price": 0,
    }
    before = actions.save_endpoint(actor, "prod", "P", config, secret=KEY)
    test = app("endpoints", endpoint=before.id)
    labelled(test.button, "Save endpoint").click().run()
    after = actions.list_endpoints(actor)[0]
    assert (after.config, after.has_secret, after.edits) == (before.config, True, 1)


def test_a_colleagues_change_is_not_overwritten(app, actor):
    actions.save_endpoint(actor, "prod", "P", {"url": "https://app.example"})
    test = app("endpoints", endpoint="prod")
    actions.save_endpoint(actor, "prod", "P", {"url": "https://app.example", "model": "theirs"}, ref="prod")
    labelled(test.text_input, "Model").set_value("mine").run()
    labelled(test.button, "Save endpoint").click().run()
    assert "while you were editing" in test.error[0].value
    assert actions.list_endpoints(actor)[0].config.model == "theirs"


def test_a_viewer_sees_the_settings_and_no_way_to_change_them(app, actor):
    actions.save_endpoint(actor, "prod", "P", {"url": "https://app.example"}, secret=KEY)
    test = app("endpoints", role="viewer", endpoint="prod")
    assert labelled(test.text_input, "URL").value == "https://app.example"
    assert all(field.disabled for field in test.text_input) and not test.main.button
