def pytest_addoption(pluginmanager):
    # `pytest_plugins` would do, but pytest allows that only in a project's top conftest.py.
    pluginmanager.import_plugin("torch_conformance.plugin")
