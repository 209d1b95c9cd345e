"""Run with: pytest docs/examples/test_dataplane.py [--lab lab.yml] [--lab-out results]"""


def test_metronome_uses_less_cpu_than_busy_polling(lab):
    result = lab.run("sweep", policy=["busy", "metronome"], rate="20kpps", repeats=2, retries=10)
    cpu_cores = result.valid_trials.groupby("policy")["cpu_cores"].mean()
    assert cpu_cores["metronome"] < cpu_cores["busy"]
