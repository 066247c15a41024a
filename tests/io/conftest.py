from plugins.formats.conftest import vol, volume  # noqa: F401
