"""Makes the web page's files into one page, as C. Usage: embed.py OUTPUT FILE...

The modules stay modules: an import map leads to each as a data: URL. The page is cut in two
where the profile's data goes. svg.js is not part of it, but of the SVG flame graph."""

import base64
import hashlib
import json
import re
import sys
from pathlib import Path


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def module_url(source: str) -> str:
    """A relative name means nothing within a data: URL."""
    source = re.sub(r'from "\./', 'from "web/', source)
    return "data:text/javascript;base64," + encoded(source.encode())


def policy_hash(text: str) -> str:
    return f"'sha256-{encoded(hashlib.sha256(text.encode()).digest())}'"


def c_array(name: str, text: str) -> str:
    data = text.encode() + b"\0"
    rows = [",".join(f"'\\{byte:o}'" for byte in data[i : i + 32]) for i in range(0, len(data), 32)]
    return f"const char {name}[] = {{\n" + ",\n".join(rows) + "};\n"


def main() -> None:
    files = {Path(path).name: Path(path).read_text(encoding="utf-8") for path in sys.argv[2:]}
    svg_script = files.pop("svg.js")
    modules = {f"web/{name}": module_url(text) for name, text in files.items() if ".js" in name}
    parts = {"STYLE": files["style.css"], "IMPORTS": json.dumps({"imports": modules})}
    parts["START"] = module_url('import {} from "./main.js";')
    parts["POLICY"] = (
        f"default-src 'none'; img-src data:; style-src {policy_hash(parts['STYLE'])}; "
        f"script-src data: {policy_hash(parts['IMPORTS'])}"
    )
    halves = files["page.html"].split("@DATA@")
    head, tail = [re.sub(r"@([A-Z]+)@", lambda word: parts[str(word[1])], half) for half in halves]
    Path(sys.argv[1]).write_text(
        c_array("html_head", head) + c_array("html_tail", tail) + c_array("svg_script", svg_script)
    )


if __name__ == "__main__":
    main()
