"""The page for a visitor who has no key."""

from html import escape
from string import Template
from urllib.parse import parse_qs

from starlette.responses import HTMLResponse

CHALLENGE = {"WWW-Authenticate": "Bearer"}
SIGN_OUT = "/sign-out"
_PAGE = Template("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Sign in · Branchmark</title>
<style>
  :root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
  body { display: grid; place-items: center; min-height: 90vh; margin: 0;
         background: light-dark(#f8fafc, #0d1220); color: light-dark(#0f172a, #e5e9f2) }
  form { display: grid; gap: .75rem; width: min(24rem, 80vw); padding: 2rem; border-radius: .75rem;
         background: light-dark(#fff, #161d2f); border: 1px solid light-dark(#dbe1ea, #2c364d) }
  h1, p { margin: 0 }
  h1 { font-size: 1.4rem }
  small { color: light-dark(#5b6b82, #9aa8bd) }
  [role=alert] { color: light-dark(#c81e1e, #fb8c8c) }
  [role=alert]:empty { display: none }
  input, button { font: inherit; padding: .55rem .75rem; border-radius: .5rem }
  input { border: 1px solid light-dark(#cbd5e1, #3b4763); background: none }
  button { border: 0; background: #4f46e5; color: #fff; font-weight: 600; cursor: pointer }
</style>
<form method="post">
  <h1>Sign in to Branchmark</h1>
  <p role="alert">$problem</p>
  <label for="key">Paste your link or key</label>
  <input id="key" name="key" type="password" autocomplete="current-password" required autofocus>
  <button>Sign in</button>
  <small>A colleague can make you a link on the Team page.
    If this is your server, <code>branchmark link --owner</code> prints yours.</small>
</form>
</html>
""")


def sign_in_page(problem: str = "") -> HTMLResponse:
    """The form posts to the address that the visitor asked for, so a deep link survives it."""
    return HTMLResponse(_PAGE.substitute(problem=escape(problem)), 401, CHALLENGE)


def posted_key(form: bytes) -> str:
    """People paste the key, or the whole link that holds it."""
    pasted = parse_qs(form.decode(errors="replace")).get("key", [""])[0].strip()
    return parse_qs(pasted.partition("?")[2].partition("#")[0]).get("key", [pasted])[0]
