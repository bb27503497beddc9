#include "dwarf/workspace.h"

void workspace_free(struct workspace *workspace)
{
    arena_free(&workspace->arena);
    span_builder_free(&workspace->spans);
    VEC_FREE(&workspace->abbrevs);
    VEC_FREE(&workspace->steps);
    VEC_FREE(&workspace->abbrev_codes);
    VEC_FREE(&workspace->ranges);
    VEC_FREE(&workspace->path_entries);
    VEC_FREE(&workspace->line_marks);
    VEC_FREE(&workspace->sequences);
    VEC_FREE(&workspace->functions);
    VEC_FREE(&workspace->scopes);
    VEC_FREE(&workspace->enclosing_scopes);
}
