"""Grid analogues of the Hard Eight (Paine et al., 2019): sparse reward, a small window, a new level each time."""
