import pytest

from schemaplanner.sources.openapi.effects import Evidence, infer_effect


def get_effect(method, name, path, summary, **evidence):
    return infer_effect(Evidence(method, path, name, summary, **evidence))


@pytest.mark.parametrize(
    ("name", "path", "summary"),
    [
        ("auth_revoke", "/auth.revoke", ""),
        ("apps_uninstall", "/apps.uninstall", ""),
        ("views_open", "/views.open", ""),
        ("deleteUserUsingGET", "/users/{id}", ""),
        ("delete_user_users_get", "/users", ""),
        ("deleteuser", "/u", ""),
        ("getOrCreateCart", "/cart", "Get the cart"),
        ("getUser", "/users/{id}/delete", "Get user"),
        ("logOut", "/session", ""),
        ("Jobs_Run", "/jobs/{id}", ""),
        ("vm-start", "/vm", ""),
        ("", "/machines/{id}/stop", ""),
        ("", "/remove/{id}", ""),
        ("", "/setVolume/{level}", ""),
        ("", "/rest?method=photos.delete", ""),
        ("op7", "/x", "Deletes the account"),
        ("getVmStart", "/vm/{id}/start", "Start the machine"),
        ("GET_RunInstances", "/#Action=RunInstances", ""),
        ("GET_SwitchoverReadReplica", "/#Action=SwitchoverReadReplica", ""),
        ("GET_IndexDocuments", "/#Action=IndexDocuments", ""),
        ("GET_GetSessionToken", "/#Action=GetSessionToken", ""),
        ("getSendTxV2", "/v2/sendtx/{hex}", "Send transaction"),
        ("", "/sendtx/{hex}", ""),
        ("", "/dropwebhook", ""),
        ("", "/apps/{t}/de-authenticate", ""),
        ("", "/photos/{id}/untag", ""),
        ("", "/mail/re-send", ""),
        ("share_get", "/share", "Create Share Link"),
        ("getPerf", "/perf", "Run perf test"),
        ("", "/products/sync", ""),
        ("getProductsSync", "/products/sync", ""),
        ("", "/products/sync.json", "Sync products"),
        ("", "/posts/{id}/like", ""),
        ("placeOrder", "/o", ""),
        ("", "/pixel", "Track a page view"),
        ("", "/x", "Defragment the disk"),
        ("", "/x", "ADMIN - Permanently deletes an account"),
        ("", "/inbox", "Gets the messages and marks them as read"),
        ("getToken", "/t", "Get a new access token"),
        ("", "/oauth/authorize", "Get the authorization code"),
        ("", "/verify/{code}", "Verify email address"),
        ("", "/usuarios/{id}/eliminar", ""),
    ],
)
def test_state_changing_get_is_unknown(name, path, summary):
    assert get_effect("GET", name, path, summary) == "unknown"


@pytest.mark.parametrize(
    ("name", "path", "summary"),
    [
        ("repos/get-latest-release", "/repos/{owner}/{repo}/releases/latest", ""),
        ("actions/list-workflow-runs", "/workflows/{id}/runs", ""),
        ("get-workflow-run", "/runs/{id}", ""),
        ("", "/posts", ""),
        ("", "/post/{id}", ""),
        ("", "/order", "Returns the order"),
        ("", "/users/deleted", ""),
        ("", "/settings/updates", ""),
        ("Release_Get", "/release", ""),
        ("getDeleteStatus", "/status", ""),
        ("getBuyOrder", "/buyOrders/{id}", "Get a buy order"),
        ("watchStatefulSet", "/watch/statefulsets", ""),
        ("GET_DescribeInstances", "/#Action=DescribeInstances", ""),
        ("ExecInspect", "/exec/{id}/json", "Inspect an exec instance"),
        ("ExecInspect", "/exec/{id}/json", ""),
        ("verify-token", "/verify-token", ""),
        ("verify-token", "/user/tokens/verify", "Verify Token"),
        ("DenyAssignments_List", "/denyAssignments", "Gets all deny assignments"),
        ("", "/sync", "Get the sync status"),
        ("", "/reports/sales", "Run the sales report"),
        ("", "/qr", "Generate a QR code"),
        ("", "/designs/{id}", "Published designs"),
        ("", "/addresses", "Settings"),
        ("trackShipment", "/orders/{id}/shipment", "Track an order's shipment"),
        ("", "/orders/{id}/state", "Order status"),
        ("", "/runners", "Lists binaries that you can download and run"),
    ],
)
def test_plain_get_is_read(name, path, summary):
    assert get_effect("GET", name, path, summary) == "read"


def test_other_methods_are_never_reads():
    assert get_effect("POST", "search", "/search", "Get results") == "write"
    assert get_effect("POST", "createDeleteRequest", "/requests", "") == "write"
    assert get_effect("POST", "chat_delete", "/chat.delete", "") == "destructive"
    assert get_effect("DELETE", "get", "/a", "") == "destructive"


def test_an_action_parameter_or_a_writing_scope_casts_doubt(api):
    def effect(**operation):
        return api({"/rpc": {"get": operation}}).endpoints[0].effect

    def action(*values):
        return [{"name": "action", "in": "query", "schema": {"enum": list(values)}}]

    assert (effect(parameters=action("list", "delete")), effect(parameters=action("list"))) == ("unknown", "read")
    assert effect(security=[{"oauth": ["steps:write"]}]) == "unknown"
    assert effect(security=[{"oauth": ["steps:write", "steps:read"]}]) == "read"


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("<p>This endpoint allows you to reset the counter.</p>", "unknown"),
        ("### Description:\nUse this method to cancel a job.", "unknown"),
        ("Get the oldest entry. This request sets the queue pointer to the start.", "unknown"),
        ("Enables an app to find its installation.", "read"),
        ("Returns an id. The id can be used to delete the entry.", "read"),
    ],
)
def test_description_decides_effect(api, description, expected):
    operation = {"operationId": "getEntry", "summary": "Entry", "description": description}
    assert api({"/entry": {"get": operation}}).endpoints[0].effect == expected


def test_response_decides_effect_of_ambiguous_operation(api):
    def load_effect(path, responses):
        return api({path: {"get": {"responses": responses}}}).endpoints[0].effect

    array = {"content": {"application/json": {"schema": {"type": "array", "items": {"type": "object"}}}}}
    assert load_effect("/projects/{id}/deploy_keys", {"200": array}) == "read"
    assert load_effect("/projects/{id}/deploy_keys", {"200": {}}) == "unknown"
    assert load_effect("/nightly", {"202": {}}) == "unknown"
    assert load_effect("/nightly", {"200": {}, "202": {}}) == "read"


@pytest.mark.parametrize(
    ("path", "parameter_name", "expected"),
    [
        ("/github/link", "redirectUrl", "unknown"),
        ("/self/validate_email", "validationKey", "unknown"),
        ("/self/validate_email", "email", "read"),
        ("/tokens/verify", "token", "read"),
    ],
)
def test_parameter_identifies_authentication_step(api, path, parameter_name, expected):
    operation = {"operationId": "getResult", "parameters": [{"name": parameter_name, "in": "query"}]}
    assert api({path: {"get": operation}}).endpoints[0].effect == expected


def test_description_of_response_does_not_outweigh_verb_or_write_scope():
    assert get_effect("GET", "shortenLink", "/link", "Shorten Link", description="Returns a short link.") == "unknown"
    assert (
        get_effect("GET", "step_completed", "/step", "Indicate that a step ended", scopes=["steps:execute"])
        == "unknown"
    )


def test_options_with_empty_response_is_read():
    assert get_effect("OPTIONS", "", "/airports", "CORS support", statuses=["204"]) == "read"
