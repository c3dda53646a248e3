from coldbench import bench


def test_watch_has_its_three_rows_with_their_peers_and_targets():
    result = bench.run("watch", bench.Options(size=8 << 20, repeats=1))
    assert [(row.name, row.peer_name) for row in result.rows] == [
        ("a small program", None),
        ("one look", "gcore and grep"),
        ("between looks", "the program alone"),
    ]
    assert all(row.ours > 0 and row.target for row in result.rows)
