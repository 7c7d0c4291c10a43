"""Runs generated modules on four Gloo processes, against the unsharded models.

    python tests/torch/run.py build/shardgen [REGEX]

Each case must give the same loss and gradients, in about the traffic that its plan states.
"""

import copy
import json
import logging
import os
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch.distributed.pipelining  # noqa: F401  Once, before the processes fork.
from cases import CASES, Decoder
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode

RANKS = 4


class Received(TorchDispatchMode):
    """The bytes that this rank gets from others."""

    total = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented
        result = op(*args, **kwargs or {})
        name = op.__name__.replace("_", "")
        if "c10d" in op.namespace and re.search("gather|reduce|alltoall|recv|broadcast", name):
            tensors = [x for x in torch.utils._pytree.tree_leaves((args, result)) if torch.is_tensor(x)]
            boxed = [
                dist.ProcessGroup.unbox(x)
                for x in args
                if isinstance(x, torch.ScriptObject) and "Group" in str(x._type())
            ]
            group = [*boxed, args[-1]][0]
            n = (
                dist.distributed_c10d._resolve_process_group(group) if isinstance(group, str) else group
            ).size()
            share = 1 if re.search("recv|broadcast", name) else (n - 1) / n * (1 + ("allreduce" in name))
            self.total += share * max(x.nbytes for x in tensors)
        return result


def whole(x):
    return x.full_tensor() if isinstance(x, DTensor) else x


def loss_of(model, batch):
    return torch.utils._pytree.tree_leaves(model(**batch))[0]


def check_gradients(model, reference, times=1):
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if (wanted := reference.get_parameter(name).grad) is not None:
            torch.testing.assert_close(
                whole(parameter.grad), times * wanted.to_dense(), rtol=1e-3, atol=2e-6, msg=name
            )


def check_step(case, plan, mesh, planned_bytes):
    reference, batches = case.build()
    model = plan["parallelize"](copy.deepcopy(reference), mesh)
    outputs = torch.stack([loss_of(reference, batch) for batch in batches])
    if not plan["TRAINS"]:
        return torch.testing.assert_close(plan["step"](model, mesh, batches), outputs)
    outputs.mean().backward()
    plan["step"](model, mesh, batches)
    with Received() as received:
        torch.testing.assert_close(plan["step"](model, mesh, batches), outputs.mean())
    with torch.no_grad():
        torch.testing.assert_close(plan["step"](model, mesh, batches), outputs.mean())
    check_gradients(model, reference, times=2)
    dist.all_reduce(most := torch.tensor(float(received.total)), dist.ReduceOp.MAX)
    assert abs(most - planned_bytes) <= 0.05 * planned_bytes + 64, (
        f"moves {most:.0f} bytes, and the plan {planned_bytes}"
    )
    return f"{most / planned_bytes:.2f} of the planned traffic"


def check_dropout(case, plan, mesh, _):
    """Replicas that drew different masks, or a recomputation that did, would spoil the gradient."""
    model, batches = case.build()
    model = plan["parallelize"](model, mesh)

    def loss(seed):
        torch.manual_seed(seed + dist.get_rank())
        return plan["step"](model, mesh, batches)

    refuses("only in train()", plan["step"], model.eval(), mesh, batches)
    model.train()
    assert loss(1) != loss(2)
    model.zero_grad()
    before, grads = loss(1), [p.grad.clone() for p in model.parameters()]
    torch.optim.SGD(model.parameters(), lr=1e-6).step()
    slope = sum(whole(grad).square().sum() for grad in grads)
    torch.testing.assert_close((before - loss(1)) / 1e-6, slope, rtol=1e-3, atol=0)


def check_training(case, plan, mesh, _):
    """Trains, saves, and resumes in a model that was built on the meta device."""
    reference, batches = case.build()
    model = plan["parallelize"](copy.deepcopy(reference), mesh)
    with torch.device("meta"):
        resumed = plan["parallelize"](case.model(), mesh)
    resumed.to_empty(device="cpu")
    optimizers = {
        m: torch.optim.AdamW(m.parameters(), eps=1e-3, foreach=True) for m in (reference, model, resumed)
    }

    def train(model):
        if model is reference:
            torch.stack([loss_of(model, batch) for batch in batches]).mean().backward()
        else:
            plan["step"](model, mesh, batches)
        optimizers[model].step()
        optimizers[model].zero_grad()

    def state(model):
        return dict(zip(("model", "optimizer"), get_state_dict(model, optimizers[model]), strict=True))

    train(reference), train(model)
    dcp.save(state(model), checkpoint_id=f"{case.name}.saved")
    unsharded = {"model": copy.deepcopy(reference.state_dict())}
    dcp.load(unsharded, checkpoint_id=f"{case.name}.saved")
    torch.testing.assert_close(unsharded["model"], reference.state_dict())
    dcp.load(saved := state(resumed), checkpoint_id=f"{case.name}.saved")
    set_state_dict(
        resumed, optimizers[resumed], model_state_dict=saved["model"], optim_state_dict=saved["optimizer"]
    )
    train(reference), train(resumed)
    for name, parameter in resumed.named_parameters():
        torch.testing.assert_close(whole(parameter), reference.get_parameter(name), msg=name)


def refuses(words, call, *args):
    try:
        call(*args)
    except (ValueError, RuntimeError) as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no error says {words}")


def check_others(case, plan, mesh, planned_bytes):
    for model, words in case.others:
        refuses(words, plan["parallelize"], model(), mesh)
    return check_step(case, plan, mesh, planned_bytes)


def check_mode(case, plan, mesh, _):
    model, batches = case.build()
    model = plan["parallelize"](model.eval(), mesh)
    plan["step"](model, mesh, batches)
    refuses("only in eval()", plan["step"], model.train(), mesh, batches)


def check_refusals(case, plan, mesh, _):
    for change, words in [
        ({"layers": 1}, "lacks the parameter `layers.1.norm.weight`"),
        ({"layers": 3}, "has the parameter `layers.2.norm.weight`"),
        ({"vocabulary": 25}, "`embed.weight` is torch.float32 [25, 16], not torch.float32 [24, 16]"),
        ({"tied": True}, "`head.weight` is tied"),
        ({"activation": torch.relu}, "lacks the op `layers.0.gelu`, and it has the op `layers.0.relu`"),
        ({"heads": 2}, "gives [4, 8, 3, 2, 8], not 1 and [4, 8, 3, 4, 4]"),
    ]:
        refuses(words, plan["parallelize"], Decoder(**change), mesh)
    model, (batch,) = case.build()
    refuses("that parallelize() returned", plan["step"], model, mesh, [batch])
    plan["parallelize"](model, mesh)
    refuses("sharded already", plan["parallelize"], model, mesh)
    refuses("runs through", lambda: model(**batch))
    refuses("1 micro-batches, not 2", plan["step"], model, mesh, [batch, batch])
    refuses("shape=[2, 8]", plan["step"], model, mesh, [batch | {"ids": batch["ids"][:2]}])


def run_rank(rank, cases, planned_bytes):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{Path('store').resolve()}", rank=rank, world_size=RANKS)
    for case in cases:
        plan = runpy.run_path(f"{case.name}.py")
        remark = globals()[f"check_{case.check}"](
            case, plan, plan["make_mesh"]("cpu"), planned_bytes[case.name]
        )
        if rank == 0:
            print(f"{case.name}: holds{f', in {remark}' if remark else ''}", flush=True)
    dist.destroy_process_group()


def generate(shardgen, case):
    model, batches = case.build()
    program = torch.export.export(model, (), batches[0])
    torch.export.save(program.run_decompositions({}) if case.decomposed else program, f"{case.name}.pt2")
    Path(f"{case.name}.yaml").write_text(f"include: {case.name}.pt2\n{case.plan_text()}")
    plan = [f"{case.name}.yaml", "--target", "torch"]
    subprocess.run([shardgen, "generate", *plan, "-o", "."], check=True)
    return json.loads(subprocess.check_output([shardgen, "plan", *plan, "--format", "json"]))["totals"][
        "comm_bytes"
    ]


def main(cases):
    shardgen = Path(sys.argv[1]).resolve()
    cases = [case for case in cases if re.search("".join(sys.argv[2:]), case.name)]
    assert cases, "no case matches"
    torch.set_num_threads(1)
    logging.getLogger("torch.distributed.tensor._redistribute").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        planned_bytes = {case.name: generate(shardgen, case) for case in cases}
        torch.multiprocessing.start_processes(run_rank, (cases, planned_bytes), RANKS, start_method="fork")


if __name__ == "__main__":
    main(CASES)
