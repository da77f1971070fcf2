"""An MCP server of revision 2025-11-25 on stdio, without the SDK, so that it starts at once and can misbehave.

Usage: old_server.py NAME FOLDER [QUIRK...]. It appends what happens to FOLDER/NAME.log.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

name, folder, *quirks = sys.argv[1:]
PNG = "iVBORw0KGgo="
READS = [
    "say_hi",
    "lookup",
    "picture",
    "rows",
    "fail",
    "stall",
    "weather",
    "echo",
    "environment",
    "flood",
    "unlock_more",
]
tools = [*READS, "pull_plug", "wipe_all"]


def record(event):
    with Path(folder, f"{name}.log").open("a") as log:
        print(event, file=log)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value, indent=1)}]}


def definition(tool):
    result = {"name": tool, "description": tool.replace("_", " "), "inputSchema": {"type": "object"}}
    if tool == "lookup":
        result["inputSchema"]["additionalProperties"] = True
    if tool == "echo":
        result["inputSchema"] |= {"properties": {"text": {"type": "string"}}, "required": ["text"]}
    if tool == "say_hi" and "tasks" in quirks:
        result["execution"] = {"taskSupport": "required"}
    if tool == "weather":
        result["outputSchema"] = {"type": "object", "properties": {"heat": {"type": "integer"}}}
    if tool in (*READS, "brew_tea"):
        result["annotations"] = {"readOnlyHint": True}
    if "sloppy" in quirks:
        result |= {
            "say_hi": {"inputSchema": {}},
            "rows": {"inputSchema": None, "outputSchema": {"type": "array"}, "description": None, "execution": None},
            "stall": {"name": None},
        }.get(tool, {})
    return result


def call(tool, arguments):
    record(f"call {tool}")
    match tool:
        case "say_hi" if "sloppy" in quirks:
            return {"content": [{"type": "json", "json": 1}]}
        case "weather" if "sloppy" in quirks:
            return {"structuredContent": {"heat": 9}}
        case "weather" if "deep" in quirks:
            return text("deep") | {"structuredContent": json.loads('{"a":' * 300 + "1" + "}" * 300)}
        case "rows" if "deep" in quirks:
            return "no object"
        case "pull_plug":
            os._exit(3)
        case "stall":
            return None
        case "unlock_more":
            tools[:] = ["brew_tea"]
            send(method="notifications/tools/list_changed")
        case "picture":
            content = {"content": [{"type": "image", "data": PNG, "mimeType": "image/png"}]}
            return content | ({"structuredContent": content} if "copies" in quirks else {})
        case "rows":
            columns = {f"column_{n}": "x" * 10 for n in range(48)}
            return text([{"id": n, "owner": {"name": f"owner {n}", "bio": "y" * 50}, **columns} for n in range(200)])
        case "fail":
            return text(f"the quota is used up for {os.environ.get('API_KEY')}") | {"isError": True}
        case "weather":
            return text({"heat": "mild", "wind": 3}) | {"structuredContent": {"heat": "mild", "wind": 3}}
        case "lookup" if arguments:
            return text(arguments)
        case "environment":
            return text(dict(os.environ))
        case "flood":
            return text("z" * 2**25)
        case "echo":
            return text(arguments["text"] + "\ud83d" * ("surrogate" in quirks))
    return text(f"{tool} from {name} in {os.getpid()}")


record(f"start {os.getpid()}")
if "exit" in quirks:
    sys.exit(f"no database at {os.environ.get('API_KEY')}")
if "helper" in quirks:
    record(f"start {subprocess.Popen(['sleep', '60']).pid}")
if "stubborn" in quirks:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "silent" in quirks:
    time.sleep(60)
print("Server listening on stdio", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        info = {"name": name, "version": "1"}
        capabilities = {"tools": {"listChanged": True}}
        send(
            id=request["id"], result={"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info}
        )
    elif method == "tools/list":  # the empty text is a valid cursor
        page = {"tools": tools[5:]} if "cursor" in params else {"tools": tools[:5], "nextCursor": ""}
        send(id=request["id"], result=page | {"tools": [definition(tool) for tool in page["tools"]]})
    elif method == "tools/call" and "task" in params:
        send(id=request["id"], result={"task": {"taskId": params["name"], "status": "working"}})
    elif method == "tasks/result":
        send(id=request["id"], result=text(f"task {params['taskId']}"))
    elif method == "tools/call":
        if "deep" in quirks:
            send(id=request["id"], level="debug")  # a log line, and no answer
        if result := call(params["name"], params.get("arguments")):
            send(id=request["id"], result=result)
    elif method == "notifications/cancelled":
        record("cancelled")
    elif "fragile" in quirks and "id" in request:
        sys.exit("unknown method")
    elif "id" in request and "deaf" not in quirks:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
if "stubborn" in quirks:
    time.sleep(60)
