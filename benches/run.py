"""Races tchrec against its peers, then runs it alone. Prints Markdown tables.

DATA is a split folder (ratings, held-out users, new items, or a training and a test file of clicks), a folder with
a timed log named `ratings`, a ratings file, or the word `synthetic`. Peers come from benches/requirements.txt, except
RecTools, whose own interpreter $RECTOOLS_PYTHON names. $TCHREC names a ready binary; otherwise one is built.
"""

import argparse
from pathlib import Path

from measure import header
from races import COLUMNS, RACES
from sources import SYNTHETIC, Kind, kind_of
from tours import TOURS


def main() -> None:
    names = sorted({name for kind in Kind for name in [*RACES[kind], *TOURS[kind]]})
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", type=Path, default=[SYNTHETIC])
    parser.add_argument("--only", type=lambda text: text.split(","), default=names, help=f"some of {','.join(names)}")
    parser.add_argument("--budget", type=int, default=60, help="seconds for each side of the tuning race")
    given = parser.parse_args()
    if unknown := set(given.only) - set(names):
        parser.error(f"--only takes some of {','.join(names)}, not {','.join(unknown)}")
    if missing := [data for data in given.data if data != SYNTHETIC and not data.exists()]:
        parser.error(f"{missing[0]} does not exist")
    header(*COLUMNS)
    for data in given.data:
        for name, races in RACES[kind_of(data)].items():
            for race in races(data, given.budget) if name in given.only else ():
                race.run(data)
    for data in given.data:
        for name, tour in TOURS[kind_of(data)].items():
            if name in given.only:
                tour(data)


if __name__ == "__main__":
    main()
