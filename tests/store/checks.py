"""What must hold of any results file, however its run ended."""

import json

import h5py
import numpy as np

import fastrank as fr
from tests.simulation.test_simulate import assert_same


def committed(path):
    """Each point's replicates, after checking them, by plain h5py, against a direct simulation."""
    done = []
    with h5py.File(path) as file:
        options = json.loads(file.attrs["options"])
        options.pop("custom_code", None)  # Format 1 has it.
        options.pop("until", None)
        del options["replicates"]
        for index, stored in zip(file["points/scenario"], fr.load(path), strict=True):
            count, slot = divmod(int(file["scenarios/marker"][index]), 2)
            done.append(count)
            assert stored.replicates == count
            if not count:
                continue
            definition = json.loads(file["scenarios/definition"][index])
            for name, value in definition.items():
                if str(value).startswith("@"):
                    definition[name] = json.loads(file[f"scenarios/{value}"][()])
            scenario = fr.Scenario(**definition)
            if "scenarios/options" in file:  # Formats 1 and 2 lack it.
                options |= json.loads(file["scenarios/options"][index])
            direct = fr.simulate(scenario, count, threads=1, **options)
            assert_same(stored, direct)
            first, stop = file["starts/counts"][index : index + 2]
            np.testing.assert_array_equal(
                file["counts"][slot, first:stop], direct._tally.counts.ravel()
            )
            if options["keep"] == "all":
                rows = file["values"][file["starts/values"][index] :][: direct._values.size]
                np.testing.assert_array_equal(rows, direct._values.ravel())
    return done
