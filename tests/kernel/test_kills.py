from tests.soak import kills, settings


def test_a_turn_survives_kill_9_wherever_it_lands(tmp_path):
    landed = kills.run(tmp_path, 12)
    print(landed)
    assert len(landed) >= 3


def test_config_and_env_survive_kill_9(tmp_path):
    assert settings.run(tmp_path, 4).total() == 4
