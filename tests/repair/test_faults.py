"""What only a fault on the emulated GPU shows."""


def test_a_tensor_that_a_library_converts_later_is_copied_where_it_is_handed_over(repaired):
    text = repaired("""
        model, meter = nn.Linear(4, 1), outside.Meter()
        for step in range(2):
            loss = model(torch.randn(5, 4)).square().mean()
            loss.backward()
            meter.add(loss.detach())
        print(meter.mean())
    """)
    assert "meter.add(loss.detach().cpu())" in text


def test_a_nested_batch_that_only_a_library_opens_is_moved_whole(repaired):
    text = repaired("""
        model = outside.Regressor()
        model(outside.batch()).backward()
    """)
    assert "for k, v in outside.batch().items()" in text
    assert "[t.to(device) for t in v] if isinstance(v, list) else v" in text


def test_an_operation_on_a_librarys_own_tensors_runs_on_the_host(repaired):
    text = repaired("""
        z = nn.Linear(4, 2)(torch.randn(5, 4))
        outside.prior().log_prob(z).mean().backward()
    """)
    assert "outside.prior().log_prob(z.cpu()).mean().backward()" in text


def test_an_unseen_recurrent_layer_in_eval_mode_is_differentiated_without_cudnn(repaired):
    text = repaired("""
        rnn = outside.lstm()
        out, _ = rnn(torch.randn(5, 2, 3))
        out.sum().backward()
    """)
    assert "with torch.backends.cudnn.flags(enabled=False):\n    out, _ = rnn(" in text


def test_a_move_that_breaks_the_program_goes_further_on(repaired):
    text = repaired("""
        model = nn.Linear(4, 3)
        x = torch.randn(5, 4)
        assert outside.call(isinstance, x, torch.FloatTensor), x.size()
        model(x).sum().backward()
    """)
    assert "model(x.to(device))" in text


def test_a_view_of_an_array_that_changes_is_copied_at_each_use(repaired):
    text = repaired("""
        buffer = np.zeros((1, 4), dtype="float32")
        view = outside.call(torch.from_numpy, buffer)
        model = nn.Linear(4, 3)
        for step in range(3):
            buffer[:] = np.random.rand(4)
            model(view).square().mean().backward()
    """)
    assert "model(view.to(device))" in text
