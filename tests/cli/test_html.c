#include "stacked.h"

#include <string.h>

STACKED_SUITE(html);

// Runs in the report once it has loaded. `say` adds to what the test gets back.
static const char driver[] =
    "<script>const said = [], say = (text) => said.push(text);"
    "const text = (selector) => document.querySelector(selector).textContent;"
    "const point = (id, x, y) => { const box = byId(id).getBoundingClientRect();"
    "  byId(id).dispatchEvent(new MouseEvent('mousemove',"
    "    { clientX: box.left + x, clientY: box.top + y })); };"
    "const search = (name) => { byId('find').value = name; byId('find').oninput();"
    "  byId('find').onkeydown({ key: 'Enter' }); };"
    "try { %s } catch (error) { say(error.stack); }"
    "document.documentElement.textContent = said.join('\\n');</script>";

static const char *in_browser(const char *plan, const char *script) {
    const char *browser =
        scratch_run(&folder, "printf %%s $(command -v chromium || command -v google-chrome)").out;
    if (!*browser)
        cr_skip_test("Chromium is not installed");
    scratch_write(&folder, "shown.yaml", plan);
    const char *page = scratch_succeed(&folder, "shardgen plan shown.yaml --format html");
    scratch_write(&folder, "page.html",
                  arena_format(folder.arena, "%s%s", page, replaced(driver, "%s", script)));
    Outcome outcome = scratch_run(
        &folder,
        "timeout 120 %s --headless --no-sandbox --disable-gpu --disable-background-networking "
        "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=\"$PWD/profile\" "
        "--window-size=1400,1000 --enable-logging=stderr --dump-dom \"file://$PWD/page.html\"",
        browser);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    assert_lacks(outcome.err, ":CONSOLE");
    return outcome.out;
}

Test(html, is_one_file_that_loads_nothing) {
    const char *page = scratch_succeed(&folder, "shardgen plan plan.yaml --format html");
    assert_contains(page, "default-src 'none'");
    assert_lacks(page, " src=");
    assert_lacks(page, " href=");
    const char *data = strstr(page, "id=\"data\">") + strlen("id=\"data\">");
    const json_t *root = parse_json(arena_string(folder.arena, data, strcspn(data, "<")));
    cr_assert_str_eq(json_text(root, "traffic/0/kinds"), "{\"all_reduce\":12582912}");
}

Test(html, every_panel_is_drawn_and_answers) {
    const char *said = in_browser(
        stacked_plan,
        "say(text('#totals')); say(text('#traffic')); say(text('#memory-note'));"
        "say(text('#graph')); say(`${document.querySelectorAll('#graph path').length} edges`);"
        "search('layers.2.down'); say(text('#tensor'));"
        "point('mesh', 70, 70); say(text('#pointed'));"
        "point('blocks', 5, 5); say(text('#pointed'));"
        "document.querySelector('#collectives tbody tr').click(); say(text('.step.chosen'));"
        "for (const copy of copies) showCopy(copy); say(`all shown, to ${text('#tensor h3')}`);");
    static const char *const expected[] = {
        "traffic12.6 MB",
        "tp12.6 MB",
        "peak of",
        "linear(h, down)[S(0), P(sum)]",
        "\n4 edges",
        "layers.2.down[R, S(1)]param, bf16 [512, 2048] in shards of [512, 512]",
        "Rank 5 (dp=1, tp=1) holds 0:512 of dimension 0 and 512:1024 of dimension 1.",
        "0:512 of dimension 0 and 0:512 of dimension 1: on 2 ranks (0, 4).",
        "all_reduce over tp 3.15 MB",
        "all shown, to out"};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_contains(said, expected[i]);
}

Test(html, shows_a_whole_training_step) {
    const char *said = in_browser(
        training_plan("microbatches: 3\noptimizer: adamw\nrecompute: [layers.*]", FSDP_PINS),
        "say(text('#axes')); say(text('#kinds')); say(text('#memory')); say(text('#hidden-time'));"
        "say(text('#collectives')); const show = (id) => showStep(steps.find((step) => step.id === "
        "id));"
        "show('layers.1.h:recompute'); say(text('#pass')); say(text('#graph'));"
        "show('layers.1.up:all_gather'); say(text('#moves'));"
        "show('layers.1.up.master~next'); say(text('.step.chosen'));");
    static const char *const expected[] = {
        "3 micro-batches",           "optimizer 12.6 MB",
        "forwardbackwardupdate",     "is hidden by overlap",
        " + 1all_gather over dp",    "reluagain (h~1)",
        "+ in that bucket, 262 kB",  "3 times; in a bucket of 2; under way until layers.1.",
        "adamw(up.update~1, up.grad"};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_contains(said, expected[i]);
}

Test(html, draws_a_timeline_of_few_passes_or_many) {
    const char *plan =
        "mesh: {pp: 2}\ndims: {M: 4}\ninputs: {x: [64, 64]}\nparams: {v: [64, 64], w: [64, 64]}\n"
        "ops: [h = x @ v, y = h @ w, loss = mean(y)]\noutputs: [loss]\nbackward: loss\n"
        "microbatches: M\nhardware: {flops: 1e6}\npipeline: {axis: pp, stages: [y], schedule: "
        "1f1b}\n";
    const char *script = "say(text('#pipeline')); const row = document.querySelector('#timeline "
                         "svg'); row.id = 'row';"
                         "point('row', 2, 5); say(text('#pipeline-note'));"
                         "say(`${plan.pipeline.timeline[1].boxes.length} boxes`);"
                         "say(`${document.querySelectorAll('.followed')[1].getAttribute('d').split("
                         "'z').length - 1} followed`);";
    const char *few = in_browser(plan, script);
    assert_contains(few, "2 stages along pp");
    assert_contains(few, "% idle");
    assert_contains(few, "forward of micro-batch 0 in stage 0 (h)");
    assert_contains(few, "8 boxes\n2 followed");
    assert_contains(in_browser(replaced(plan, "M: 4", "M: 6000"), script), "600 boxes\n0 followed");
}

Test(html, shows_only_the_holders_of_a_placed_tensor) {
    const char *said = in_browser(
        "mesh: {pp: 2, tp: 4}\nparams: {w: {shape: [8], layout: 'On(1), S(0)'}}\noutputs: [w]\n",
        "say(text('#tensor')); point('mesh', 5, 5); say(text('#pointed'));"
        "point('blocks', 5, 5); say(text('#pointed'));");
    assert_contains(said, "only at pp=1");
    assert_contains(said, "Rank 0 (pp=0, tp=0) holds nothing.");
    assert_contains(said, "0:2 of dimension 0: on 1 rank (4).");
}

Test(html, names_stay_text_and_odd_tensors_are_drawn) {
    const char *said = in_browser(
        "mesh: {a: 200, idle: 2}\n"
        "inputs: {'</script><img>@data@<!--': [150], none: [0, 3], one: []}\n"
        "ops: ['y = `</script><img>@data@<!--` * one']\noutputs: [y, none]\n"
        "layouts: {'<*': {a: S(0)}, y: R}\n",
        "for (const copy of copies) { showCopy(copy); point('mesh', 1, 1); point('blocks', 1, 1); }"
        "search('img'); say(text('#tensor')); say(text('#warnings'));"
        "say(`${document.images.length} images`);");
    assert_contains(said, "&lt;/script&gt;&lt;img&gt;@data@&lt;!--[S(0), R]");
    assert_contains(said, "uneven shards, from [0] to [1]");
    assert_contains(said, "idle");
    assert_contains(said, "\n0 images");
}
