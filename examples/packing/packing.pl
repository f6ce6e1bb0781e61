% One picture shows the forecast for three days. Which of these rules say what to pack?
symbol(day(D), [sun, cloud, rain, storm, snow, fog]) :- between(1, 3, D).
symbol_input(day(_), forecast).
target_parts(set).

some(Weather) :- day(_, Weather).
twice(Weather) :- day(D, Weather), day(Later, Weather), D < Later.
followed(Weather, Next) :- day(D, Weather), After is D + 1, day(After, Next).

0.5 :: target(umbrella) :- some(rain).
0.5 :: target(umbrella) :- some(storm).
0.5 :: target(umbrella) :- some(cloud).
0.5 :: target(boots) :- some(snow).
0.5 :: target(boots) :- some(rain).
0.5 :: target(hat) :- twice(sun).
0.5 :: target(hat) :- some(sun).
0.5 :: target(coat) :- \+ day(1, sun), \+ day(1, cloud).
0.5 :: target(map) :- some(fog).
0.5 :: target(map) :- day(3, cloud).
0.5 :: target(skis) :- followed(snow, sun).
0.5 :: target(skis) :- some(snow).
0.5 :: target(book) :- day(2, storm).
