"""The course of one tool call.

The call is first run as typed. Only if that finds nothing are its other readings tried, and if they all fail, the
answer gets an explanation. An answer with matches gets a few notes. Every step shares the call's one deadline.
"""

from aioglob._model.errors import OutsideRootError
from aioglob._tool.repair.checkout import Checkout
from aioglob._tool.repair.outcomes import Empty, Found, Refused
from aioglob._tool.repair.queries import OutOfTime, Queries
from aioglob._tool.reply import advice, details, omissions
from aioglob._tool.reply.explanations import Case, why_empty
from aioglob._tool.reply.findings import Findings, Refusal, WhyEmpty
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.rereading import Rereading
from aioglob._tool.wording import quoted, quoted_all


class CallHandler:
    """Takes one call from its first query to the findings that the answer is written from."""

    def __init__(self, queries: Queries, checkout: Checkout, typed: Call) -> None:
        self._queries = queries
        self._workspace = queries.workspace
        self._checkout = checkout
        self._typed = typed

    async def run(self) -> Findings:
        """Search. It raises `Refusal` or `PatternError` if the call cannot be answered."""
        typed = self._typed
        self._queries.checkout_end = self._checkout.end
        as_typed = await self._queries.run_as_typed(typed)
        if isinstance(as_typed, Found):
            return await self._with_matches(Findings(typed, typed, as_typed.result))

        search = Rereading(self._queries, typed, as_typed)
        has_timed_out = isinstance(as_typed, Empty) and as_typed.result.timed_out
        if has_timed_out or not globs.is_short(typed.pattern + typed.path):
            return await self._without_matches(search, WhyEmpty())
        try:
            success = await search.first_success()
            if success:
                call = self._workspace.as_shown(success.reading.call)
                findings = Findings(typed, call, success.result, success.reading.changes, success.is_a_guess)
                return await self._with_matches(findings)
            why = await why_empty(Case(self._queries, search.attempts, search.closest, search.deepest))
        except OutOfTime:
            if search.is_looking_for_a_package:
                why = WhyEmpty(["Time ran out before the package was found. Give its folder as path."])
            else:
                why = WhyEmpty(["Time ran out while looking for hidden matches and typos."])
        return await self._without_matches(search, why)

    async def _with_matches(self, findings: Findings) -> Findings:
        """Complete the findings of a call that has matches. What matters most comes first, since time may run out."""
        queries = self._queries
        call = findings.call
        if call.order == "recent":
            findings = await self._without_the_checkout(findings)
        result = findings.result
        page = result[call.offset :]
        ignored = await details.visible_only_by_name(queries, call, page)
        if call.order == "path":
            page = await details.with_sizes_and_times(queries, call, page)
        folder_count = await details.count_folders(queries, call, result, page)
        findings = findings._replace(page=page, folder_count=folder_count, ignored=ignored)
        notes = [
            *await queries.in_time(omissions.how_many_are_recent(queries, findings), default=[]),
            *await advice.beside_matches(queries, call, result),
        ]
        return await self._with_omissions(findings._replace(notes=notes))

    async def _without_the_checkout(self, findings: Findings) -> Findings:
        """Say which times are recent, and rank the matches again if that turns out to differ from what was assumed."""
        queries = self._queries
        call = findings.call
        result = findings.result
        assumed_end = result.burst_end or queries.checkout_end or 0.0
        findings = findings._replace(recent=queries.recent_span(call, result))
        has_recent_files = any(findings.is_recent(match) for match in (result[0], *result[call.offset :]))
        if result.burst_end is None and not has_recent_files:
            return findings
        queries.checkout_end = await self._checkout.confirmed_end(queries)
        if queries.checkout_end == assumed_end:
            return findings
        again = await queries.in_time(queries.to_the_end(call, order="recent", tally=True), default=None, share=1)
        return findings._replace(result=again, recent=queries.recent_span(call, again)) if again else findings

    async def _without_matches(self, search: Rereading, why: WhyEmpty) -> Findings:
        """Make the findings of a call for which no reading has a match, or raise the `Refusal` that is due."""
        typed = self._typed
        as_typed = search.outcome
        meant = search.meant.call
        if isinstance(as_typed, Empty):
            findings = Findings(typed, typed, as_typed.result)
        else:
            # The error stands, unless the call could be run once its slips were undone.
            as_meant = search.attempts.get(meant, as_typed)
            if isinstance(as_meant, Refused):
                raise self._refusal_for(as_typed.error, meant, why)
            findings = Findings(typed, meant, as_meant.result, search.meant.changes)
        if meant.pattern != typed.pattern or meant.path != typed.path:
            refusal = self._refusal_if_outside(meant, why)
            if refusal:
                raise refusal
        findings = findings._replace(notes=why.notes, near=why.near, is_cut_short=search.is_looking_for_a_package)
        return await self._with_omissions(findings)

    async def _with_omissions(self, findings: Findings) -> Findings:
        """Add what every answer says about what it leaves out."""
        queries = self._queries
        call = findings.call
        passed_over = await omissions.folders_passed_over(queries, call, findings.result)
        notes = [
            *findings.notes,
            *omissions.why_incomplete(queries, call, findings.result),
            *await omissions.not_searched(queries, findings.result, passed_over),
        ]
        missing = [path for path in call.path if path in queries.missing]
        return findings._replace(notes=notes, passed_over=passed_over, missing=missing)

    def _refusal_for(self, error: Exception, meant: Call, why: WhyEmpty) -> Refusal:
        """Put into words the error with which the scanner refused the call as typed."""
        if isinstance(error, OutsideRootError):
            return self._outside_root(str(error), why)
        refusal = self._refusal_if_outside(meant, why)
        if refusal:
            return refusal
        if isinstance(error, OSError) and str(error.filename) in self._workspace.roots:
            what = "The workspace" if self._workspace.is_relative else f"The folder {quoted(str(error.filename))}"
            return Refusal("not_found", f"{what} is not there any more.", why)
        paths = self._typed.path
        if isinstance(error, NotADirectoryError):
            return Refusal("not_a_directory", f"path must be a folder or a file, and {quoted(paths[0])} is not.", why)
        return Refusal("not_found", f"There is no visible folder {quoted_all(paths)}.", why)

    def _refusal_if_outside(self, meant: Call, why: WhyEmpty) -> Refusal | None:
        """Refuse a path outside the roots, such as `file:///etc` or `C:\\work`, that the scanner took as relative."""
        typed_texts = self._typed.pattern + self._typed.path
        for text in meant.pattern + meant.path:
            scanner_has_judged_it = text in typed_texts and text.startswith(("/", "~"))
            if self._workspace.is_from_elsewhere(text) and not scanner_has_judged_it:
                return self._outside_root(f"{quoted(text)} leads outside the roots", why)
        return None

    def _outside_root(self, cause: str, why: WhyEmpty) -> Refusal:
        return Refusal("outside_root", f"{cause}. Only {self._workspace.name()} can be searched.", why)
