import sys

from gym_demogrid.benchmarks.cli import main

if __name__ == "__main__":
    sys.exit(main())
