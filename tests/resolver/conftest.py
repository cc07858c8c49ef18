from tests.stream.conftest import deploy, model, other_model

__all__ = ["deploy", "model", "other_model"]
