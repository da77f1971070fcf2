"""An MCP server over stdio with the tools of a JSON file. Each returns the JSON of its arguments after a `=`."""

import json
import sys
from pathlib import Path

tools = json.loads(Path(sys.argv[1]).read_text())
for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            server_info = {"name": "echo", "version": "1"}
            reply = {
                "result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server_info}
            }
        case "tools/list":
            reply = {"result": {"tools": tools}}
        case "tools/call":
            text = "=" + json.dumps(request["params"].get("arguments", {}))
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
