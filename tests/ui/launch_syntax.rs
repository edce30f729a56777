use triple_chevron::launch;

fn run() {
    launch!(k(x));
    launch!(k<<<1, 1>>(x));
    launch!(k<<<>>>(x));
    launch!(k<<<1, 1, 0, s, 2>>>(x));
    launch!(k<<<1, 1, stream = s>>>(x));
    launch!(k<<<1, 1, 0, shared = 4>>>(x));
    launch!(k<<<1, 1, shared = 4, s>>>(x));
}

fn main() {}
