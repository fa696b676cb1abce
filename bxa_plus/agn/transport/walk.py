"""The random walk of weighted photons.

An event is the start of a flight: a scattering, or the emission of a line photon. Each event scores the photons that
would reach each observer from it, and its flight is forced to end in the gas. Events are split or dropped at random,
with their weights adjusted, so that every radius and energy gets its share however few real photons arrive there.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bxa_plus.agn.compton import ELECTRON_ENERGY, THOMSON
from bxa_plus.agn.transport.effort import Effort
from bxa_plus.agn.transport.gas import ELECTRONS_PER_HYDROGEN
from bxa_plus.agn.transport.geometry import (
    Shape,
    Vector,
    compiled,
    deflected,
    depth_below_wall,
    dot,
    gas_along,
    moved,
    pulled_forward,
    rim_density,
    towards_rim,
    turned,
    unit_vector,
)
from bxa_plus.agn.transport.medium import Medium
from bxa_plus.arrays import Array

# Weights are those of a primary with this index. The other indices reweight the same paths.
WALK_INDEX = 1.75
SHELLS = 24
# Events that deserve fewer copies than this are dropped at random.
WINDOW = 0.35
MOST_COPIES = 32
NEGLIGIBLE_WEIGHT = 1e-80
# Optical depths: no observer sees through the first, and photons aim at the rim from within the second of the wall.
OPAQUE, WALL_SKIN = 40.0, 3.0
# How strongly the azimuths of observers gather on the side where a buried event lies.
OUTWARD_PULL = 0.6
STACK_SIZE = 100_000
CONTINUUM = -1
# Irrational steps, which spread the primaries' energies, depths and directions more evenly than random numbers do.
STRIDES = (0.8191725133961645, 0.6710436067037893, 0.5497004779019703)
GOLDEN_ANGLE = 2.399963229728653
PHASE_CONSTANT = ELECTRONS_PER_HYDROGEN * THOMSON * 3 / (16 * math.pi)


class Photon(NamedTuple):
    position: Vector
    direction: Vector
    energy: float
    weight: float
    # The line in which it was emitted, or CONTINUUM.
    line: int
    # Whether it is about to be emitted, not scattered.
    newborn: bool


@compiled
def compton(energy: float, cosine: float) -> tuple[float, float]:
    """The energy after scattering, and the Klein–Nishina angular factor, which is 2 straight ahead."""
    ratio = 1 / (1 + energy * (1 / ELECTRON_ENERGY) * (1 - cosine))
    return energy * ratio, ratio * (ratio * (ratio - 1 + cosine * cosine) + 1)


@compiled
def shell_of(radius: float, depth: float, interior: float) -> int:
    """Shells thin towards the centre and the surface. Up to the optical depth `interior`, more lie evenly between."""
    even, ends = min(depth, interior), math.log(1 + depth)
    inner, outer = math.log(1 + depth * radius), ends - math.log(1 + depth * (1 - radius))
    return min(SHELLS - 1, int(SHELLS * (0.5 * inner + 1.5 * outer + even * radius) / (2 * ends + even)))


@compiled
def walk(
    medium: Medium,
    effort: Effort,
    shape: Shape,
    cos_inclinations: Array,
    indices: Array,
    events: int,
    rng: Generator,
) -> Array:
    """The reprocessed photons of a primary E^-index, as if each observer's flux were the same in all directions.

    The shape is (observers + 1, cells, indices), and the last row is the mean over all directions.
    """
    observers = cos_inclinations.size
    tally = np.zeros((observers + 1, medium.edges.size - 1, indices.size))
    sin_inclinations = np.sqrt(1 - cos_inclinations**2)
    off_equator = cos_inclinations > 1e-9
    traffic = np.zeros((effort.events.size, SHELLS))
    reweight = np.empty(indices.size)
    stack = np.empty((STACK_SIZE, 10))
    # The height of the stack and the number of primaries so far, in an array so that the steps below can change them.
    counters = np.zeros(2, dtype=np.int64)
    lowest, log_lowest = medium.edges[0], math.log(medium.edges[0])
    shells_used = 1 if shape.slab else SHELLS
    # Light leaves a thick torus through its cones, but must cross the whole of a sphere.
    interior = 8.0 if shape.cos_opening < 1 else 40.0

    def step_of(energy: float) -> int:
        return min(medium.cell.size - 1, int((math.log(energy) - log_lowest) * medium.steps_per_log))

    def score(row: int, step: int, weight: float) -> None:
        for i in range(indices.size):
            tally[row, medium.cell[step], i] += weight * reweight[i]

    def queue(photon: Photon, group: int) -> None:
        """Put as many copies of the event on the stack as its weight deserves in its shell and group."""
        if photon.weight > NEGLIGIBLE_WEIGHT:
            radius = math.sqrt(dot(photon.position, photon.position))
            depth = shape.column * medium.group_extinction[group]
            shell = 0 if shape.slab else shell_of(min(radius, 1.0), depth, interior)
            traffic[group, shell] += photon.weight
            # A quota below one would drop even a lone photon at every step, and give the survivors huge weights.
            quota = 1 + counters[1] * effort.events[group] / shells_used
            deserved = min(MOST_COPIES, quota * photon.weight / traffic[group, shell])
            if deserved < WINDOW:
                copies, weight = int(rng.random() < deserved), photon.weight / deserved
            else:
                copies = max(1, int((deserved + 1) / 2))
                weight = photon.weight / copies
            if counters[0] + copies > STACK_SIZE:
                raise RuntimeError("The random walk split into more photons than STACK_SIZE.")
            for top in range(counters[0], counters[0] + copies):
                stack[top, 0], stack[top, 1], stack[top, 2] = photon.position
                stack[top, 3], stack[top, 4], stack[top, 5] = photon.direction
                stack[top, 6], stack[top, 7] = photon.energy, weight
                stack[top, 8], stack[top, 9] = photon.line, photon.newborn
            counters[0] += copies

    def pop() -> Photon:
        counters[0] -= 1
        top = counters[0]
        position = stack[top, 0], stack[top, 1], stack[top, 2]
        direction = stack[top, 3], stack[top, 4], stack[top, 5]
        return Photon(position, direction, stack[top, 6], stack[top, 7], int(stack[top, 8]), stack[top, 9] > 0)

    def collide(photon: Photon, step: int, distance: float, weight: float) -> None:
        """Follow both outcomes of a collision: the scattered part, and one of the lines of the absorbed part."""
        position = moved(photon.position, photon.direction, distance)
        albedo = medium.scattering[step] / medium.extinction[step]
        group = medium.group[step] if photon.line == CONTINUUM else photon.line
        queue(Photon(position, photon.direction, photon.energy, weight * albedo, photon.line, False), group)
        cell, draw = medium.cell[step], rng.random()
        for line in range(medium.line_energy.size):
            if draw < medium.line_chance[cell, line]:
                emitted = weight * (1 - albedo) * medium.line_photons[cell, line]
                queue(Photon(position, photon.direction, medium.line_energy[line], emitted, line, True), line)
                break

    def launch_primary(u_energy: float, u_depth: float, u_direction: float) -> None:
        intervals = effort.log_quantiles.size - 1
        interval = int(u_energy * intervals)
        width = effort.log_quantiles[interval + 1] - effort.log_quantiles[interval]
        log_energy = effort.log_quantiles[interval] + width * (u_energy * intervals - interval)
        for i in range(indices.size):
            reweight[i] = math.exp((WALK_INDEX - indices[i]) * log_energy)
        weight = width * intervals * math.exp((1 - WALK_INDEX) * log_energy)
        energy = math.exp(log_energy)
        step = step_of(energy)
        opacity = shape.column * medium.extinction[step]
        if shape.slab:
            cos_polar, weight, distance = -u_direction, weight / 2, -math.log(1 - u_depth) / opacity
        else:
            # A third of the first collisions are spread evenly along the radius, so that deep ones are not rare.
            stopped = -math.expm1(-opacity)
            distance = 3 * u_depth if u_depth < 1 / 3 else -math.log(1 - (1.5 * u_depth - 0.5) * stopped) / opacity
            natural = opacity * math.exp(-min(opacity * distance, 500.0))
            cos_polar = shape.cos_opening * (2 * u_direction - 1)
            weight *= shape.cos_opening * natural / (1 / 3 + 2 / 3 * natural / stopped)
        primary = Photon((0.0, 0.0, 0.0), unit_vector(cos_polar, 0.0), energy, weight, CONTINUUM, False)
        collide(primary, step, distance, weight)

    def outcome(event: Photon, scattering: float, direction: Vector) -> tuple[float, float]:
        """The energy of a photon that leaves the event in this direction, and its chance per steradian."""
        energy, angular = compton(event.energy, dot(event.direction, direction))
        return (event.energy, 1 / (4 * math.pi)) if event.newborn else (energy, PHASE_CONSTANT * angular / scattering)

    def show_observers(event: Photon, step: int) -> None:
        """Score each observer from one azimuth and one hemisphere, favouring those that can see the event."""
        opacity = shape.column * medium.extinction[step]
        x, y, z = event.position
        from_axis = math.sqrt(x * x + y * y) + 1e-300
        outward_x, outward_y = x / from_axis, y / from_axis
        buried = not shape.slab and opacity * depth_below_wall(shape, event.position) > 1
        pull = OUTWARD_PULL * opacity * from_axis / (2 + opacity * from_axis) if buried else 0.0
        own_side = 0.5 + 0.45 * opacity * abs(z) / (2 + opacity * abs(z))
        up_chance = 1.0 if shape.slab else own_side if z > 0 else 1 - own_side
        up = rng.random() < up_chance
        side_weight = 1.0 if shape.slab else 0.5 / (up_chance if up else 1 - up_chance)
        cos_turn, sin_turn, _ = unit_vector(0.0, 2 * math.pi * rng.random())
        for observer in range(observers):
            cos_turn, sin_turn = turned(cos_turn, sin_turn, math.cos(GOLDEN_ANGLE), math.sin(GOLDEN_ANGLE))
            x, y, azimuth_weight = pulled_forward(cos_turn, sin_turn, pull * sin_inclinations[observer])
            x, y = turned(x, y, outward_x * sin_inclinations[observer], outward_y * sin_inclinations[observer])
            direction = x, y, cos_inclinations[observer] if up else -cos_inclinations[observer]
            near, _, far = gas_along(shape, event.position, direction)
            # Recoil can take a photon below an edge, which never lowers the extinction to less than a third.
            if opacity * (near + far) < 3 * OPAQUE:
                energy, density = outcome(event, medium.scattering[step], direction)
                if energy > lowest:
                    seen = step_of(energy)
                    escaping = math.exp(-shape.column * medium.extinction[seen] * (near + far))
                    weight = event.weight * azimuth_weight * (side_weight if off_equator[observer] else 1.0)
                    score(observer, seen, 4 * math.pi * density * weight * escaping)

    def natural_direction(event: Photon) -> Vector:
        cosine = 2 * rng.random() - 1
        while not event.newborn and 2 * rng.random() > compton(event.energy, cosine)[1]:
            cosine = 2 * rng.random() - 1
        return deflected(event.direction, cosine, 2 * math.pi * rng.random())

    def fly(photon: Photon) -> None:
        """Force a collision in the gas on each side of a cone, and score the part that escapes."""
        step = step_of(photon.energy)
        opacity = shape.column * medium.extinction[step]
        near, far_start, far = gas_along(shape, photon.position, photon.direction)
        weight = photon.weight
        for start, length in ((0.0, near), (far_start, far)):
            if length > 0:
                passing = math.exp(-min(opacity * length, 300.0))
                distance = start - math.log(1 - rng.random() * (1 - passing)) / opacity
                collide(photon, step, distance, weight * (1 - passing))
                weight *= passing
        score(observers, step, weight)

    def leave(event: Photon, step: int) -> None:
        """Send a photon on. A thick torus is seen mostly by light that grazes its rim, so a second one aims there."""
        opacity = shape.column * medium.extinction[step]
        aims = shape.cos_opening < 1 and opacity > 3 and opacity * depth_below_wall(shape, event.position) < WALL_SKIN
        finest = 0.1 / opacity**2
        for flight in range(2 if aims else 1):
            if flight == 0:
                direction = natural_direction(event)
            else:
                direction = towards_rim(shape, event.position, finest, (rng.random(), rng.random(), rng.random()))
            energy, density = outcome(event, medium.scattering[step], direction)
            # Either flight could have taken this direction, so they share its weight by their densities.
            share = density / (density + rim_density(shape, event.position, finest, direction)) if aims else 1.0
            if energy > lowest:
                fly(Photon(event.position, direction, energy, event.weight * share, event.line, False))

    u_energy, u_depth, u_direction = rng.random(), rng.random(), rng.random()
    done = 0
    while done < events:
        counters[1] += 1
        u_energy = (u_energy + STRIDES[0]) % 1
        u_depth = (u_depth + STRIDES[1]) % 1
        u_direction = (u_direction + STRIDES[2]) % 1
        launch_primary(u_energy, u_depth, u_direction)
        while counters[0]:
            event = pop()
            event_step = step_of(event.energy)
            show_observers(event, event_step)
            leave(event, event_step)
            done += 1
    return tally / counters[1]
