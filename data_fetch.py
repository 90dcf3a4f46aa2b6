"""Download the data sets, check their hashes and show their credits.

The files go to the folder that BCGPLVM_DATA names, or else to the user's cache.
"""

import argparse
import sys

from bcgplvm._io.downloads import SOURCES, fetch


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SOURCES)} (default: all)")
    status = 0
    for name in parser.parse_args(argv).names or SOURCES:
        try:
            folder = fetch(name)
        except (OSError, ValueError) as error:
            print(error, file=sys.stderr)
            status = 1
        else:
            print(f"{name}: {', '.join(SOURCES[name].hashes)} in {folder}")
            print(f"  {SOURCES[name].credit}")
    return status


if __name__ == "__main__":
    sys.exit(main())
