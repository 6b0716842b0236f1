#!/bin/sh
# Play five episodes on a map of your own, and learn whether they help DQN. Further arguments go to `bench`.
set -e
demogrid play DemoGrid-v0 --map "$(dirname "$0")/my_map.txt" --episodes 5 --out mine.demos
demogrid bench --demos mine.demos --agent dqn-demos --controls --steps 20000 "$@"
