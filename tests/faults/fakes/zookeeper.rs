//! A ZooKeeper server that grants a session and then goes wrong.

use std::io::{self, Write};
use std::net::TcpStream;

use sandbox::{Server, read_frame, write_frame};

use super::{stay_silent, write_half_frame};

const HUGE: &[u8] = &i32::MAX.to_be_bytes();
const ONE: &[u8] = &1_i32.to_be_bytes();

#[derive(Clone, Copy)]
pub enum Fault {
    Silence,
    HugeFrame,
    HugeArray,
    HugeString,
    Truncated,
    WrongCorrelationId,
}

pub fn after_greeting(fault: Fault) -> Server {
    Server::start(move |stream| serve(stream, fault))
}

fn serve(mut stream: TcpStream, fault: Fault) -> io::Result<()> {
    read_frame(&mut stream)?;
    // The protocol's version, the timeout, the session's id, its password, and that it is not read-only.
    let session = [&[0; 4][..], &30_000_i32.to_be_bytes(), &1_i64.to_be_bytes(), &16_i32.to_be_bytes(), &[0; 17]];
    write_frame(&mut stream, &session.concat())?;
    loop {
        let request = read_frame(&mut stream)?;
        let id = i32::from_be_bytes([request[0], request[1], request[2], request[3]]);
        // A transaction id and an error code follow the request's id.
        let reply = |id: i32, body: &[u8]| [&id.to_be_bytes()[..], &[0; 12], body].concat();
        let reply = match fault {
            // Negative ids are those of pings and other upkeep.
            _ if id < 0 => reply(id, &[]),
            Fault::Silence => continue,
            Fault::HugeFrame => return stream.write_all(HUGE).and_then(|()| stay_silent(stream)),
            Fault::Truncated => return write_half_frame(&mut stream, &reply(id, &[0; 100])),
            Fault::HugeArray => reply(id, HUGE),
            Fault::HugeString => reply(id, &[ONE, HUGE].concat()),
            Fault::WrongCorrelationId => reply(id + 1000, &[0; 4]),
        };
        write_frame(&mut stream, &reply)?;
    }
}
