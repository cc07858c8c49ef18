from tests.stream.conftest import deploy, model

__all__ = ["deploy", "model"]
