"""`python -m fastrank`."""

from ._cli import entry

if __name__ == "__main__":
    entry()
