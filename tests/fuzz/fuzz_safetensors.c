// The safetensors reader. The input is a file or, so that the header can change its length, the
// text of a header and then the data.
#include "base/text.h"
#include "fuzz/target.h"
#include "shardgen/safetensors.h"

static Text file_bytes(const Attempt *attempt) {
    Text file = {.arena = attempt->arena};
    if (*attempt->input->text == '{') {
        const SourceFile *header = attempt_next_part(attempt, "header");
        for (int shift = 0; shift < 64; shift += 8)
            text_char(&file, (char)((uint64_t)header->size >> shift));
        text_bytes(&file, header->text, header->size);
    }
    text_bytes(&file, attempt->input->text, attempt->input->size);
    return file;
}

static void check_tensor(const sg_stored *tensor, const char *bytes, size_t size) {
    const char *data = tensor->data;
    require(data >= bytes && data <= bytes + size && tensor->size <= (size_t)(bytes + size - data),
            "a tensor lies within its file");
    if (tensor->dtype == SG_DTYPE_COUNT)
        return;
    double wanted = (double)sg_dtype_size(tensor->dtype);
    for (int d = 0; d < tensor->dim_count; d++)
        wanted *= (double)tensor->shape[d];
    require(wanted == (double)tensor->size, "a tensor has the bytes that its shape needs");
}

bool fuzz(const Attempt *attempt) {
    Text file = file_bytes(attempt);
    const char *bytes = arena_copy(attempt->arena, file.at, file.count); // with no room to spare
    sg_error error;
    sg_checkpoint *checkpoint = sg_checkpoint_open_memory("input", bytes, file.count, &error);
    if (!checkpoint)
        return fail(attempt->diag, NOWHERE, TAG_IO, "%s", error.message);
    size_t count;
    const sg_stored *tensors = sg_checkpoint_tensors(checkpoint, &count);
    for (size_t i = 0; i < count; i++) {
        require(sg_checkpoint_find(checkpoint, tensors[i].name) == &tensors[i],
                "a name finds its tensor");
        check_tensor(&tensors[i], bytes, file.count);
    }
    sg_checkpoint_close(checkpoint);
    return true;
}
