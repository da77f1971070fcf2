import pytest


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")


@pytest.fixture
def functions():
    def cancel_delivery(delivery_id: int) -> str:
        """Stop a shipment."""
        return f"stopped {delivery_id}"

    def cancel_payment(payment_id: int) -> str:
        """Stop a charge."""
        raise AssertionError("the wrong tool ran")

    def outlook(postcode: str) -> str:
        """Tomorrow's weather."""
        return "rain"

    return [cancel_payment, cancel_delivery, outlook]


@pytest.fixture
def builds():
    """Passed as `planner=`, it notes each planner that an adapter builds."""

    class Builds(list):
        def __call__(self, planner):
            self.append(planner)
            return planner

        def __bool__(self):
            return True

    return Builds()
