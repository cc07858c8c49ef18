"""The vector operations that numba does not find by itself, as portable LLVM.

All are integer arithmetic, so every CPU gives the same bits. Arrays are contiguous, and positions count
elements from an array's start, whatever its shape.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I1, I16, I32, I64, I128 = (ir.IntType(bits) for bits in (1, 16, 32, 64, 128))
LINE = 8  # 64-bit words in a cache line
OVERRUN = 32  # items that an array must have to spare, so that short texts need no loop of their own
SYMBOLS = 16  # min-hash symbols computed at once


class Emitter(ir.IRBuilder):
    """An instruction builder with vector shorthands."""

    def lanes(self, value: Any, count: int) -> Any:
        vector = ir.VectorType(value.type, count)
        first = self.insert_element(vector(None), value, I32(0))
        return self.shuffle_vector(first, first, ir.VectorType(I32, count)(None))

    def at(self, pointer: Any, position: Any, count: int = 1) -> Any:
        item = self.gep(pointer, [position])
        vector = ir.VectorType(pointer.type.pointee, count)
        return item if count == 1 else self.bitcast(item, vector.as_pointer())

    def get(self, pointer: Any, position: Any, count: int = 1) -> Any:
        return self.load(self.at(pointer, position, count), align=1)

    def llvm(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.call(cgutils.get_or_insert_function(self.module, kind, f"llvm.{name}"), arguments)

    def fold(self, left: Any, right: Any) -> Any:
        product = self.mul(self.zext(left, I128), self.zext(right, I128))
        return self.xor(self.trunc(product, I64), self.trunc(self.lshr(product, I128(64)), I64))

    def variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self, value)

    def increase(self, variable: Any, amount: Any) -> None:
        self.store(self.add(self.load(variable), amount), variable)

    def between(self, start: Any, stop: Any) -> Any:
        return cgutils.for_range(self, stop, start)


def _operation(emit: Callable[..., Any]) -> Any:
    """Make `emit` callable from kernels. Arrays reach it as pointers; numbers, both ways, are int64."""

    def typer(typing_context: Any, *given: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(
                    builder, value, kind, kind if isinstance(kind, types.CPointer) else types.int64
                )
                for kind, value in zip(given, cgutils.unpack_tuple(builder, packed[0]), strict=True)
            ]
            emitter = Emitter(builder.block)
            result = emit(emitter, *values)
            builder.position_at_end(emitter.block)
            return I64(0) if result is None else result

        return types.int64(types.StarArgTuple.from_types(given)), generate

    typer.__name__ = emit.__name__
    return intrinsic(typer)


@_operation
def mix(b: Emitter, value: Any, salt: Any) -> Any:
    """A 64-bit hash of two numbers."""
    return b.fold(b.add(b.xor(value, salt), I64(0x2D358DCCAA6C78A5)), I64(0x61C8864680B583EB))


@_operation
def popcount(b: Emitter, word: Any) -> Any:
    return b.ctpop(word)


@_operation
def get(b: Emitter, array: Any, position: Any) -> Any:
    """array.flat[position] as an unsigned number, without the test for a negative index."""
    value = b.get(array, position)
    return value if value.type == I64 else b.zext(value, I64)


@_operation
def put(b: Emitter, array: Any, position: Any, value: Any) -> None:
    item = array.type.pointee
    b.store(value if item == I64 else b.trunc(value, item), b.at(array, position))


@_operation
def prefetch(b: Emitter, array: Any, position: Any) -> None:
    address = b.bitcast(b.at(array, position), ir.IntType(8).as_pointer())
    b.llvm("prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@intrinsic
def pointer(typing_context: Any, address: Any, like: Any) -> Any:
    """The address as a pointer to items of the numpy type `like`."""
    result = types.CPointer(like.instance_type)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(result))

    return result(types.int64, like), generate


@_operation
def project(
    b: Emitter, hashes: Any, weights: Any, start: Any, stop: Any, seed: Any, sums: Any, to: Any
) -> Any:
    """The signs of 64 random ±1 projections of tokens start..stop; the projections go to sums[to:to + 64]."""
    shorts, flags = ir.VectorType(I16, 64), ir.VectorType(I1, 64)
    positive, total, all_hashes = b.variable(shorts(None)), b.variable(I16(0)), b.variable(I64(0))
    with b.between(start, stop) as loop:
        token, weight = b.get(hashes, loop.index), b.get(weights, loop.index)
        signs, so_far = b.bitcast(b.fold(token, seed), flags), b.load(positive)
        b.store(b.select(signs, b.add(so_far, b.lanes(weight, 64)), so_far), positive)
        b.increase(total, weight)
        b.increase(all_hashes, token)
    projections = b.sub(b.add(b.load(positive), b.load(positive)), b.lanes(b.load(total), 64))
    b.store(projections, b.at(sums, to, 64), align=1)
    above, tied = (b.bitcast(b.icmp_signed(test, projections, shorts(None)), I64) for test in (">", "=="))
    # Ties fall at random; otherwise short strangers would share their zeros.
    return b.or_(above, b.and_(tied, b.fold(b.load(all_hashes), seed)))


@_operation
def min_hash(
    b: Emitter,
    hashes: Any,
    weights: Any,
    start: Any,
    stop: Any,
    scales: Any,
    seeds: Any,
    symbols: Any,
    to: Any,
) -> None:
    """symbols[to + i] is the token with the least hash under seeds[to + i], times scales[weight]."""
    ints = ir.VectorType(I32, SYMBOLS)
    multipliers, best, winner = b.get(seeds, to, SYMBOLS), b.variable(ints(-1)), b.variable(ints(None))
    with b.between(start, stop) as loop:
        token = b.lanes(b.or_(b.trunc(b.get(hashes, loop.index), I32), I32(1)), SYMBOLS)
        scale = b.get(scales, b.zext(b.and_(b.get(weights, loop.index), I16(63)), I64))
        scaled = b.mul(b.lshr(b.mul(token, multipliers), ints(10)), b.lanes(scale, SYMBOLS))
        less = b.icmp_unsigned("<", scaled, b.load(best))
        b.store(b.select(less, token, b.load(winner)), winner)
        b.store(b.select(less, scaled, b.load(best)), best)
    b.store(b.load(winner), b.at(symbols, to, SYMBOLS), align=1)


@_operation
def weighted_hamming(
    b: Emitter, left: Any, left_at: Any, right: Any, right_at: Any, present: Any, terms: Any, count: Any
) -> Any:
    """Sum `count` terms[:, 4, LINE]: a line's first word; its words' masks, weights and missing costs."""
    longs = ir.VectorType(I64, LINE)
    total = b.variable(longs(None))
    with b.between(I64(0), count) as loop:
        term = b.mul(loop.index, I64(4 * LINE))
        first = b.get(terms, term)
        mask, weight, missing = (b.get(terms, b.add(term, I64(row * LINE)), LINE) for row in (1, 2, 3))
        differing = b.xor(
            b.get(left, b.add(left_at, first), LINE), b.get(right, b.add(right_at, first), LINE)
        )
        counts = b.llvm("ctpop.v8i64", longs, b.and_(differing, mask))
        both = b.bitcast(b.trunc(b.lshr(present, first), ir.IntType(LINE)), ir.VectorType(I1, LINE))
        b.increase(total, b.select(both, b.mul(counts, b.and_(weight, longs(0xFFFFFFFF))), missing))
    return b.llvm("vector.reduce.add.v8i64", I64, b.load(total))


@_operation
def find_in_line(b: Emitter, entries: Any, start: Any, key: Any) -> Any:
    """The first of entries[start:start + LINE] that is empty or has this upper half; LINE if none is."""
    longs = ir.VectorType(I64, LINE)
    keys = b.lshr(b.get(entries, start, LINE), longs(32))
    found = b.or_(b.icmp_unsigned("==", keys, b.lanes(key, LINE)), b.icmp_unsigned("==", keys, longs(None)))
    return b.cttz(b.or_(b.zext(b.bitcast(found, ir.IntType(LINE)), I64), I64(1 << LINE)), I1(1))


@_operation
def lower_ascii(b: Emitter, data: Any, start: Any, stop: Any, characters: Any) -> Any:
    """Widen data[start:stop] into characters, in lower case. Not zero if a byte is not ASCII.

    It reads and writes up to OVERRUN items past the end.
    """
    octets, ints = ir.VectorType(ir.IntType(8), OVERRUN), ir.VectorType(I32, OVERRUN)
    high_bits = b.variable(I64(0))
    with cgutils.for_range_slice(b, start, stop, I64(OVERRUN)) as (at, _):
        chunk = b.get(data, at, OVERRUN)
        is_upper = b.icmp_unsigned("<", b.sub(chunk, octets(65)), octets(26))
        lowered = b.select(is_upper, b.add(chunk, octets(32)), chunk)
        b.store(b.zext(lowered, ints), b.at(characters, b.sub(at, start), OVERRUN), align=1)
        high = b.zext(b.bitcast(b.icmp_signed("<", chunk, octets(None)), ir.IntType(OVERRUN)), I64)
        wanted = b.sub(b.shl(I64(1), b.llvm("umin.i64", I64, b.sub(stop, at), I64(OVERRUN))), I64(1))
        b.store(b.or_(b.load(high_bits), b.and_(high, wanted)), high_bits)
    return b.load(high_bits)


@_operation
def shingles(
    b: Emitter, text: Any, start: Any, stop: Any, count: Any, breaks: Any, third: Any, hashes: Any, to: Any
) -> None:
    """Hash `count` windows of three 21-bit characters, centred on text[start] and on.

    Characters are zero outside start..stop and across a bit of `breaks`; the last is masked by `third`.
    It reads text[start - 1], and reads and writes up to OVERRUN items past the end.
    """
    longs = ir.VectorType(I64, LINE)
    zero, character = longs(None), longs((1 << 21) - 1)
    with cgutils.for_range_slice(b, I64(0), count, I64(LINE)) as (done, _):
        first = b.add(start, done)
        window = []
        for shift in (-1, 0, 1):
            places = b.add(b.lanes(first, LINE), longs(list(range(shift, shift + LINE))))
            inside = b.and_(
                b.icmp_signed(">=", places, b.lanes(start, LINE)),
                b.icmp_signed("<", places, b.lanes(stop, LINE)),
            )
            window.append(b.select(inside, b.zext(b.get(text, b.add(first, I64(shift)), LINE), longs), zero))
        starts_word, ends_word = (
            b.icmp_signed("!=", b.and_(one, b.lanes(breaks, LINE)), zero) for one in window[1:]
        )
        before = b.select(starts_word, zero, b.and_(window[0], character))
        after = b.select(ends_word, zero, b.and_(window[2], b.lanes(third, LINE)))
        state = b.or_(b.or_(b.shl(before, longs(42)), b.shl(b.and_(window[1], character), longs(21))), after)
        state = b.xor(state, b.lanes(b.shl(third, I64(63)), LINE))  # no bigram is a trigram
        for multiplier in (0x61C8864680B583EB, 0x2545F4914F6CDD1D):
            state = b.mul(b.xor(state, b.lshr(state, longs(32))), longs(multiplier))
        b.store(b.xor(state, b.lshr(state, longs(32))), b.at(hashes, b.add(to, done), LINE), align=1)
